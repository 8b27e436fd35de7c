from pathlib import Path
from typing import Annotated

import typer

from heapgraph import Graph
from heapgraph.cli.options import TABULAR, DumpArgument, command, limit_option
from heapgraph.cli.output import Output
from heapgraph.cli.render import pictures
from heapgraph.cli.render.pictures.model import MOST_BOXES
from heapgraph.cli.render.pictures.walk import walk_picture
from heapgraph.cli.render.walk import walk_rows, walk_text
from heapgraph.common.arguments import check_walk_start


@command(formats=pictures.FORMATS + TABULAR)
def walk(
    graph: Graph,
    output: Output,
    dump: DumpArgument = None,
    address: Annotated[
        str | None, typer.Option("--address", metavar="ADDRESS", help="Start from this object.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="DUMP", help="Start from what is new since this earlier dump.")
    ] = None,
    objects: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Start from these dump lines, such as heapy's diff.json."),
    ] = None,
    all_types: Annotated[
        bool, typer.Option("--all-types", help="Also start from strings, arrays, hashes and DATA.")
    ] = False,
    limit: Annotated[int, limit_option("How many nodes to show.")] = MOST_BOXES,
) -> None:
    """Draw everything that holds some objects, up to classes and GC roots.

    Example: heapgraph walk 3.json --since 2.json -o walk.svg
    """
    check_walk_start(address, since, objects)
    result = graph.dump(dump).walk(
        address=address, since=since, objects=objects, all_types=all_types, limit=limit
    )
    output.emit(
        result,
        walk_rows(result),
        text=lambda: walk_text(result),
        **pictures.renderers(lambda: walk_picture(result), output.notes),
    )
