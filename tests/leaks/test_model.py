"""Each parameter has a case just either side of it, so it cannot move unnoticed."""

from dataclasses import fields, replace

import pytest

from heapgraph.common.survival import Survival
from heapgraph.diagnosis.growth.finding import find_growth
from heapgraph.diagnosis.growth.model import Model
from heapgraph.diagnosis.growth.observations import DumpFigures, Holding, Observations, PathHistory
from heapgraph.diagnosis.growth.verdict import diagnose

HEAP_BYTES = 100_000_000


def judge(counts, size=40, released=0, work=None, limits=None, path="Log → Array", model=None):
    """One Array with `counts` objects of `size` bytes, which lets its `released` oldest go in each interval."""
    sizes, ones = [count * size for count in counts], [1] * len(counts)
    entries = PathHistory(
        *("key", f"{path} → Entry", "Entry", "application", "constant", counts, sizes, sizes, sizes, counts),
        *([size] * len(counts), ["0x2"] * len(counts), ["0x2"], [], [], {}, "above", path, ones, ["0x1"], []),
    )
    seen = Observations(
        [DumpFigures(str(at), HEAP_BYTES, work and work[at]) for at in range(len(counts))],
        [entries],
        [
            Holding(
                "key", at, "owner", "container", "Array", path, "above", None, 1, ["0x1"], [count], [count]
            )
            for at, count in enumerate(counts)
        ],
        {"Entry": counts},
    )
    kept = [0, *(max(count - released, 0) for count in counts[:-1])]
    still_held = [max(count - released * (len(counts) - 1 - at), 0) for at, count in enumerate(counts)]
    arrived = counts[-1] - kept[-1]
    survival = Survival(counts, counts, kept, still_held, True, arrived, 0, "0x2", 5, 5, False, limits or {})
    return diagnose(seen, {growth.name: survival for growth in find_growth(seen)}, model or Model())


def verdict(*arguments, **options):
    return judge(*arguments, **options).judgement.verdict


# For each parameter: a case that just reaches it, one that just does not, and their verdicts.
EDGES = {
    "steady_pace": [({"counts": [1000, 2000, 2851]}, "leak"), ({"counts": [1000, 2000, 2849]}, "unknown")],
    "kept_share": [
        ({"counts": [5000, 5201, 5402], "released": 799}, "leak"),
        ({"counts": [5000, 5199, 5398], "released": 801}, "none"),
    ],
    "many_objects": [({"counts": [50, 60, 70]}, "leak"), ({"counts": [50, 60, 69]}, "none")],
    "heap_share": [
        ({"counts": [2, 3, 4], "size": 50_100}, "leak"),
        ({"counts": [2, 3, 4], "size": 49_900}, "unknown"),
    ],
    "faint_share": [
        ({"counts": [2, 3, 4], "size": 10_100}, "unknown"),
        ({"counts": [2, 3, 4], "size": 9_900}, "none"),
    ],
    "long_series": [
        ({"counts": [100, 150, 200, 250, 300, 350], "released": 1000}, "leak"),
        ({"counts": [100, 150, 200, 250, 300], "released": 1000}, "none"),
    ],
}


@pytest.mark.parametrize("name", [field.name for field in fields(Model)])
def test_a_parameter_decides_its_two_cases_and_fails_one_when_it_moves(name):
    def is_right(model):
        return all(verdict(**case, model=model) == expected for case, expected in EDGES[name])

    value = getattr(Model(), name)
    step = 1 if isinstance(value, int) else value * 0.02
    assert is_right(Model())
    assert not is_right(replace(Model(), **{name: value + step}))
    assert not is_right(replace(Model(), **{name: value - step}))


@pytest.mark.parametrize(
    ("work", "expected"), [([0, 800, 1000], "leak"), ([0, 800, 1600], "unknown"), (None, "unknown")]
)
def test_growth_that_falls_only_with_the_work_is_a_leak(work, expected):
    assert verdict([100, 500, 600], work=work) == expected


def test_steps_that_each_shrink_a_little_are_levelling_off():
    assert verdict([0, 1000, 1900, 2710, 3440, 4100]) == "unknown"


def test_a_slightly_smaller_step_is_not_called_free_of_levelling_off():
    assert "no sign of levelling off" in judge([100, 200, 300]).judgement.reason
    assert "no sign of levelling off" not in judge([100, 200, 290]).judgement.reason


@pytest.mark.parametrize(("limit", "expected"), [(1000, "unknown"), (250, "leak")])
def test_a_limit_raises_doubt_until_it_is_passed(limit, expected):
    found = judge([100, 200, 300], limits={"@max_size": limit})
    assert found.judgement.verdict == expected
    assert found.suspects[0].evidence.limit == ("@max_size = 1,000" if expected == "unknown" else None)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [([100, 160, 190], "none"), ([100, 150, 205], "unknown"), ([100, 150, 200], "leak")],
)
def test_templates_are_warm_up_but_can_leak(counts, expected):
    assert verdict(counts, path="ActionView::LookupContext::DetailsKey → Class") == expected


@pytest.mark.parametrize(
    ("start", "findings"), [("Heapgraph", 0), ("Heapgraph::Session", 0), ("Heapgraphs", 1)]
)
def test_the_agent_is_neither_suspected_nor_set_aside(start, findings):
    found = judge([100, 200, 300], path=f"{start} → Array")
    assert len(found.suspects) + len(found.set_aside) == findings
