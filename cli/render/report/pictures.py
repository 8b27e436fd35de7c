"""The shapes of the report's small pictures; the templates draw them."""

import math
from collections import Counter
from itertools import takewhile
from typing import NamedTuple

from heapgraph import HeapReport
from heapgraph.cli.render.leaks import holder_groups, holder_words
from heapgraph.common.notation import split_path
from heapgraph.diagnosis.report import Holder, Suspect

_MAX_BRANCHES = 3
_MAX_BARS = 90


class Branch(NamedTuple):
    steps: list[str]  # the last one is the holder, or empty if `remark` says it all
    remark: str
    holders: list[Holder]


class HolderTree(NamedTuple):
    trunk: list[str]  # the steps that all branches start with
    branches: list[Branch]


class Bar(NamedTuple):
    first: int
    last: int
    objects: int
    height: float  # 0 to 1
    new_objects: int  # made after the first dump
    new_height: float


class GenerationPlot(NamedTuple):
    bars: list[Bar]
    lines: list[tuple[int, float]]  # powers of ten, and their heights


def retention(suspect: Suspect) -> HolderTree:
    branches = [_branch(group) for group in holder_groups(suspect)[:_MAX_BRANCHES]]
    levels = zip(*(branch.steps[:-1] for branch in branches), strict=False)
    trunk = [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]
    return HolderTree(
        trunk,
        [branch._replace(steps=branch.steps[len(trunk) :]) for branch in branches],
    )


def generation_plot(report: HeapReport) -> GenerationPlot:
    """On a logarithmic scale, because boot makes far more objects than one step of a leak."""
    start, end = report.generations[0]["generation"], report.generations[-1]["generation"]
    width = (end - start) // _MAX_BARS + 1
    objects, new = Counter[int](), Counter[int]()
    for row in report.generations:
        at = row["generation"] - (row["generation"] - start) % width
        objects[at] += row["objects"]
        new[at] += row["new_objects"]
    decades = len(str(max(objects.values())))

    def height(count: int) -> float:
        return (math.log10(count) + 0.3) / (decades + 0.3) if count else 0

    bars = [
        Bar(at, min(at + width - 1, end), objects[at], height(objects[at]), new[at], height(new[at]))
        for at in range(start, end + 1, width)
    ]
    return GenerationPlot(bars, [(10**power, height(10**power)) for power in range(decades + 1)])


def _branch(holders: list[Holder]) -> Branch:
    path, words = holders[0].path, holder_words(holders)
    *above, own = split_path(path)
    if not words.startswith(path):  # what the VM holds is explained instead of named
        return Branch([*above, ""], words[0].upper() + words[1:], holders)
    return Branch([*above, own], words.removeprefix(path), holders)
