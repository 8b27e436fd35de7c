from pathlib import Path
from typing import Annotated

import typer

from heapgraph import Graph
from heapgraph.cli.object_arguments import object_and_dump, object_argument
from heapgraph.cli.options import TABULAR, DumpArgument, command, limit_option
from heapgraph.cli.output import Output
from heapgraph.cli.render import pictures
from heapgraph.cli.render.pictures.model import MAX_BOXES
from heapgraph.cli.render.pictures.walk import walk_picture
from heapgraph.cli.render.walk import walk_rows, walk_text
from heapgraph.common.arguments import check_walk_start


@command(formats=pictures.FORMATS + TABULAR)
def walk(
    graph: Graph,
    output: Output,
    target: Annotated[str | None, object_argument("[OBJECT]")] = None,
    dump: DumpArgument = None,
    address: Annotated[
        str | None, typer.Option("--address", metavar="OBJECT", help="The same as the argument OBJECT.")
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
    limit: Annotated[int, limit_option("How many nodes to show.")] = MAX_BOXES,
) -> None:
    """Draw everything that holds some objects, up to classes and GC roots.

    Example: heapgraph walk Session heap.json -o walk.svg
    """
    has_flag = any(flag is not None for flag in (address, since, objects))
    target, dump = object_and_dump(graph, target, dump, has_flag)
    check_walk_start(target, address, since, objects)
    result = graph.dump(dump).walk(
        address=address if target is None else target,
        since=since,
        objects=objects,
        all_types=all_types,
        limit=limit,
    )
    output.emit(
        result,
        walk_rows(result),
        text=lambda: walk_text(result),
        **pictures.renderers(lambda: walk_picture(result), output.notes),
    )
