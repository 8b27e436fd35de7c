from typing import Annotated

import typer

from heapgraph import Graph
from heapgraph.api.flamegraphs import FlamegraphOf, FlamegraphUnit
from heapgraph.cli.options import DumpArgument, command
from heapgraph.cli.output import Output
from heapgraph.cli.render.flamegraph.pprof import as_pprof
from heapgraph.cli.render.flamegraph.stacks import as_folded, as_speedscope
from heapgraph.cli.render.flamegraph.svg import as_svg
from heapgraph.cli.render.flamegraph.words import caveats
from heapgraph.cli.render.partial import marked_flamegraph
from heapgraph.common.arguments import flamegraph_kind


@command(formats=("folded", "svg", "speedscope", "pprof", "json"))
def flamegraph(
    graph: Graph,
    output: Output,
    dump: DumpArgument = None,
    of: Annotated[
        FlamegraphOf | None, typer.Option(help="What to draw. By default retained, or growth with --since.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="DUMP", help="The earlier dump, for growth.")] = None,
    unit: Annotated[FlamegraphUnit, typer.Option(help="What a frame's width stands for.")] = "bytes",
) -> None:
    """Draw what retains the memory, where it was allocated, where it grew, or the stacks of a leak or a peak.

    Example: heapgraph flamegraph 3.json --since 1.json -o growth.svg
    """
    kind = flamegraph_kind(of, since is not None)
    result = graph.dump(dump, eager=True).flamegraph(kind, since=since, unit=unit)
    drawn = marked_flamegraph(result) if output.partial_dumps else result
    output.emit(
        result,
        folded=lambda: as_folded(drawn),
        svg=lambda: as_svg(drawn),
        speedscope=lambda: as_speedscope(drawn),
        pprof=lambda: as_pprof(drawn),
    )
    for caveat in caveats(result):
        graph.progress.note(caveat)
    if output.is_terminal and output.format == "folded":
        graph.progress.note("These are folded stacks. For a picture, add -o flamegraph.svg.")
