from typing import Annotated

import typer

from heapgraph import Graph, to_data
from heapgraph.api.dump import TopBy
from heapgraph.cli.options import DumpArgument, Limit, command
from heapgraph.cli.output import Output
from heapgraph.cli.render import objects

app = typer.Typer()
_PANEL = "Look into a dump"


@command(app, rich_help_panel=_PANEL)
def summary(graph: Graph, output: Output, dump: DumpArgument = None) -> None:
    """Count a dump's objects and bytes, and list its largest classes.

    Example: heapgraph summary heap.json
    """
    result = graph.dump(dump).summary()
    row = {name: value for name, value in to_data(result).items() if name != "classes"}
    output.emit(result, [row], text=lambda: objects.summary_text(result))


@command(app, rich_help_panel=_PANEL)
def top(
    graph: Graph,
    output: Output,
    dump: DumpArgument = None,
    by: Annotated[TopBy, typer.Option(help="What to rank.")] = "retained",
    limit: Limit = 20,
) -> None:
    """List what takes the most memory.

    Example: heapgraph top heap.json --by class
    """
    output.emit(graph.dump(dump).top(by, limit))


@command(app, rich_help_panel="Find a leak")
def why(
    graph: Graph,
    output: Output,
    target: Annotated[
        str, typer.Argument(metavar="ADDRESS|CLASS", help="An object's address, or a class name.")
    ],
    dump: DumpArgument = None,
    limit: Limit = 10,
) -> None:
    """Show what keeps an object, or the instances of a class, alive.

    Example: heapgraph why Session heap.json
    """
    result = graph.dump(dump).why(target, limit)
    output.emit(result, objects.retention_rows(result), text=lambda: objects.retention_text(result))


@command(app, rich_help_panel=_PANEL)
def show(
    graph: Graph,
    output: Output,
    address: Annotated[str, typer.Argument(metavar="ADDRESS", help="The object's address.")],
    dump: DumpArgument = None,
    limit: Limit = 20,
) -> None:
    """Show one object with its references, referrers and dominator.

    Example: heapgraph show 0x7f31c8a04e10 heap.json
    """
    result = graph.dump(dump).show(address, limit)
    output.emit(result, objects.details_rows(result), text=lambda: objects.details_text(result))
