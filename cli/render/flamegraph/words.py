"""What a flamegraph says about itself."""

from heapgraph import Flamegraph
from heapgraph.api.flamegraphs import FlamegraphUnit
from heapgraph.api.flamegraphs.frames import GrowthFrame
from heapgraph.cli.render.words import plural, size


def amount(weight: int, unit: FlamegraphUnit) -> str:
    return size(weight) if unit == "bytes" else plural(weight, "object")


def title(graph: Flamegraph) -> str:
    what = {
        "retained": f"Retained in {graph.dump}",
        "allocated": f"Allocated and still in {graph.dump}",
        "growth": f"Growth from {graph.since} to {graph.dump}",
        "stacks": f"Sampled additions that stayed, after {graph.dump}",
        "peak": f"Running while RSS rose, beside {graph.dump}",
    }
    return f"{what[graph.of]}: {amount(graph.total, graph.unit)}"


def whole(graph: Flamegraph) -> str:
    """What a frame's percentage is a share of."""
    which = {"retained": "retained", "allocated": "with a site", "growth": "gained"}.get(graph.of, "sampled")
    return f"the {amount(graph.total, graph.unit)} {which}"


def no_match(graph: Flamegraph) -> str:
    return "No match: it grew little, or not at all" if graph.of == "growth" else "No match"


def caveats(graph: Flamegraph) -> list[str]:
    """What the frames leave out."""
    said = []
    if graph.of == "growth" and not graph.frames:
        said.append("No path grew.")
    if graph.shrinkage:
        net = graph.total - graph.shrinkage
        said.append(
            f"Only growth is shown. Other paths shrank by {amount(graph.shrinkage, graph.unit)}, "
            f"so the net change is {'−' if net < 0 else '+'}{amount(abs(net), graph.unit)}."
        )
    if estimates := sum(isinstance(frame, GrowthFrame) and frame.estimated for frame in graph.frames):
        said.append(f"Estimated: {plural(estimates, 'path')} under the threshold in {graph.since}.")
    if graph.of == "stacks":
        said.append(
            "Estimated: a sample of each suspect's additions. Compare widths within one suspect only."
        )
    if graph.of == "peak":
        said.append("Estimated: the new memory that each thread touched between two samples of its stack.")
    if graph.untraced:
        said.append(f"Not shown: {amount(graph.untraced, graph.unit)} with no allocation site.")
    return said
