from typing import Annotated

import typer

from heapgraph import Graph
from heapgraph.api.diff import DiffBy
from heapgraph.cli.options import Limit, command
from heapgraph.cli.output import Output
from heapgraph.cli.render.diff import diff_text


@command()
def diff(
    graph: Graph,
    output: Output,
    dumps: Annotated[
        list[str], typer.Argument(metavar="DUMP DUMP [DUMP]", help="Files or loaded dumps, oldest first.")
    ],
    by: Annotated[DiffBy, typer.Option(help="What to compare.")] = "class",
    class_name: Annotated[
        str | None, typer.Option("--class", metavar="NAME", help="With --by object: only its instances.")
    ] = None,
    limit: Limit = 20,
) -> None:
    """Show what grew between dumps.

    With --by object and three dumps, list objects made between the first two that are still alive in the third.
    With --by gem, the dumps may be of two deploys.

    Example: heapgraph diff 1.json 2.json --by site
    """
    result = graph.diff(*dumps, by=by, limit=limit, class_name=class_name)
    for warning in result.warnings:
        graph.progress.warn(warning)
    output.emit(result.rows, text=lambda: diff_text(result))
