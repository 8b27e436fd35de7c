from typing import Annotated

import typer

from heapgraph import Graph, UsageError, to_data
from heapgraph.api.dump import TopBy
from heapgraph.cli.object_arguments import object_argument
from heapgraph.cli.options import TABULAR, DumpArgument, Limit, command, limit_option
from heapgraph.cli.output import Output
from heapgraph.cli.render import objects, pictures
from heapgraph.cli.render.pictures.dominators import dominator_picture
from heapgraph.cli.render.pictures.model import MAX_BOXES
from heapgraph.cli.render.pictures.retention import retention_picture


@command()
def summary(graph: Graph, output: Output, dump: DumpArgument = None) -> None:
    """Count a dump's objects and bytes, and list its largest classes.

    Example: heapgraph summary heap.json
    """
    result = graph.dump(dump).summary()
    row = {name: value for name, value in to_data(result).items() if name != "classes"}
    output.emit(result, [row], text=lambda: objects.summary_text(result))


@command(formats=TABULAR + pictures.FORMATS)
def top(
    graph: Graph,
    output: Output,
    dump: DumpArgument = None,
    by: Annotated[TopBy, typer.Option(help="What to rank.")] = "retained",
    limit: Annotated[int | None, limit_option("How many to show: 20 rows, or 80 boxes.")] = None,
) -> None:
    """List what takes the most memory, or draw the dominator tree.

    Example: heapgraph top heap.json --by class
    """
    if output.format not in pictures.FORMATS:
        output.emit(graph.dump(dump, eager=by not in ("retained", "class", "gem")).top(by, limit or 20))
    elif by == "retained":
        tree = graph.dump(dump, eager=True).dominator_tree(limit or MAX_BOXES)
        output.emit(tree, **pictures.renderers(lambda: dominator_picture(tree), output.notes))
    else:
        raise UsageError(
            f"There is no picture of --by {by}.",
            "Leave out --by to draw the dominator tree, or pass --format text.",
        )


@command(formats=TABULAR + pictures.FORMATS)
def why(
    graph: Graph,
    output: Output,
    target: Annotated[str, object_argument()],
    dump: DumpArgument = None,
    limit: Limit = 10,
) -> None:
    """Show what keeps an object, or the instances of a class, alive.

    Example: heapgraph why Session heap.json
    """
    result = graph.dump(dump).why(target, limit)
    output.emit(
        result,
        objects.retention_rows(result),
        text=lambda: objects.retention_text(result),
        **pictures.renderers(lambda: retention_picture(result), output.notes),
    )


@command()
def show(
    graph: Graph,
    output: Output,
    target: Annotated[str, object_argument()],
    dump: DumpArgument = None,
    limit: Limit = 20,
) -> None:
    """Show one object with its references, referrers and dominator.

    Example: heapgraph show Checkout::CARTS heap.json
    """
    result = graph.dump(dump).show(target, limit)
    output.emit(result, objects.details_rows(result), text=lambda: objects.details_text(result))
