from typing import Annotated

import typer

from heapgraph import Graph
from heapgraph.cli.object_arguments import object_and_dump, object_argument
from heapgraph.cli.options import DumpArgument, Limit, command
from heapgraph.cli.output import Output
from heapgraph.cli.render.whatif import whatif_rows, whatif_text
from heapgraph.common.arguments import check_cleared


@command()
def whatif(
    graph: Graph,
    output: Output,
    target: Annotated[str | None, object_argument("[OBJECT]")] = None,
    dump: DumpArgument = None,
    clear: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OBJECT", help="An object to empty, like the argument. Repeat it for each holder."
        ),
    ] = None,
    limit: Limit = 10,
) -> None:
    """Count what emptying some objects would free, and show what would still hold the rest.

    Example: heapgraph whatif Checkout::CARTS heap.json --clear 0x7f31c8a04f78
    """
    target, dump = object_and_dump(graph, target, dump, has_flag=bool(clear))
    objects = [name for name in (target, *(clear or [])) if name is not None]
    check_cleared(objects)
    result = graph.dump(dump).whatif(*objects, limit=limit)
    for warning in result.warnings:
        graph.progress.warn(warning)
    output.emit(result, whatif_rows(result), text=lambda: whatif_text(result, limit))
