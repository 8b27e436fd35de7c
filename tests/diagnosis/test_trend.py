"""The classifier on long series whose truth is known, and the choice of a line among stacks."""

import math
import random

import pytest

from heapgraph.common.frames import Stack, app_line
from heapgraph.diagnosis.parameters import DEFAULTS
from heapgraph.diagnosis.rates import are_survivors
from heapgraph.diagnosis.trend import Series, Tolerance, classify


def course(sizes, work=None):
    series = Series([*map(round, sizes)], work or [1000 * at for at in range(len(sizes))])
    return classify(series, Tolerance(DEFAULTS.min_gain - 1, DEFAULTS.steady_pace), DEFAULTS).shape


def halves(start, first, second):
    """41 readings that gain `first` in one half and `second` in the other."""
    return [start + first * min(at, 20) / 20 + second * max(at - 20, 0) / 20 for at in range(41)]


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([500 + 7 * at for at in range(40)], "steady"),
        ([500 + 50 * (at // 4) for at in range(40)], "steady"),
        ([500 + 10 * at + 100 * (at % 3) for at in range(49)], "steady"),
        ([16] * 40, "level"),
        ([min(100 + 30 * at, 400) for at in range(40)], "level"),
        ([1050 + 90 * at % 450 for at in range(40)], "level"),
        ([900 - 100 * math.exp(-at / 6) for at in range(40)], "level"),
        ([100 * math.sqrt(1 + at) for at in range(40)], "slowing"),
    ],
    ids=["steady", "bursts", "pruned leak", "full", "fills", "sawtooth", "memo", "unbounded memo"],
)
def test_shapes(sizes, expected):
    assert course(sizes) == expected


def stairs(*rises, length=100):
    """It climbs by 500 at each of these readings."""
    return [1000 + 500 * sum(at >= rise for rise in rises) for at in range(length)]


def test_growth_that_keeps_coming_back_is_steady_until_it_is_overdue():
    assert course(stairs(10, 40, 70)) == "steady"
    assert course(stairs(10, 70)) != "steady"
    assert course(stairs(15, 35, 55)) != "steady"


def test_a_floor_that_rises_under_an_early_peak_is_not_level():
    assert course([5000, *(100 + 20 * at for at in range(39))]) == "open"


def test_a_lull_in_traffic_is_no_end():
    work = [*range(0, 40_000, 1000), *[39_000] * 100]
    assert course([done / 100 for done in work], work) == "steady"


def test_random_arrivals_are_never_level_and_a_random_walk_under_a_limit_never_rises():
    dice = random.Random(1)
    for _ in range(200):
        arrivals = [sum(dice.random() < 0.3 for _ in range(10)) for _ in range(40)]
        assert course([1000 + sum(arrivals[:at]) for at in range(40)]) != "level"
        assert course([dice.randrange(1000) for _ in range(40)]) != "steady"


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        (course(halves(10_000, 300, 100)), course(halves(10_000, 300, 101))),
        (course(halves(9_600, 300, 100)), course(halves(9_500, 300, 100))),
    ],
    ids=["fading_pace", "faded_share"],
)
def test_the_edges_of_level(inside, outside):
    assert inside == "level" != outside


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        (course(halves(0, 1000, 900)), course(halves(0, 1000, 880))),
        (course(halves(0, 15, 15)), course(halves(0, 15, 14))),
    ],
    ids=["steady_pace", "min_gain"],
)
def test_the_edges_of_steady(inside, outside):
    assert inside == "steady" != outside


def test_the_applications_line_is_its_innermost_in_the_stacks_that_added_most():
    gem = "/srv/gems/journal-1.0/lib/journal.rb:4:in open"
    launcher = "/usr/bin/puma:25:in <main>"
    stacks = [
        Stack(5, [gem, "app/rare.rb:1:in call"]),
        Stack(4, [gem, "(eval):1:in x", "app/often.rb:2:in call", "app/outer.rb:9:in call"]),
        Stack(3, ["<internal:kernel>:90:in tap", "app/often.rb:2:in call", launcher]),
    ]
    assert app_line(stacks) == "app/often.rb:2"
    assert app_line([*stacks, Stack(8, [gem, launcher])]) is None
    assert app_line([]) is None


@pytest.mark.parametrize(
    ("main", "other", "kept", "expected"),
    [
        (80, 20, 1000, True),
        (80, 20, 200, False),
        (100, 0, 100, True),
        (100, 0, 10, False),
        (0, 0, 1000, False),
    ],
)
def test_stacks_of_a_line_count_only_if_no_other_caller_can_be_the_one_that_leaks(
    main, other, kept, expected
):
    stacks = [Stack(main, ["app/main.rb:1:in call"]), Stack(other, ["app/other.rb:1:in call"])]
    assert are_survivors(stacks, kept, runs=1000) == expected
