from typing import Annotated

import typer

from heapgraph import Graph
from heapgraph.cli.options import DumpArgument, Limit, command
from heapgraph.cli.output import Output
from heapgraph.cli.render.whatif import whatif_rows, whatif_text
from heapgraph.common.arguments import parse_addresses


@command()
def whatif(
    graph: Graph,
    output: Output,
    dump: DumpArgument = None,
    clear: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="An object to empty. Repeat it for each holder."),
    ] = None,
    limit: Limit = 10,
) -> None:
    """Count what emptying some objects would free, and show what would still hold the rest.

    Example: heapgraph whatif heap.json --clear 0x7f31c8a04e10 --clear 0x7f31c8a04f78
    """
    addresses = parse_addresses(clear or [])
    result = graph.dump(dump).whatif(*addresses, limit=limit)
    for warning in result.warnings:
        graph.progress.warn(warning)
    output.emit(result, whatif_rows(result), text=lambda: whatif_text(result, limit))
