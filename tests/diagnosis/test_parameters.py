"""The parameters that weigh dumps each have a case just either side, so that none can move unnoticed."""

from dataclasses import replace

import pytest

from heapgraph.diagnosis import verdict as verdicts
from heapgraph.diagnosis.parameters import Parameters
from heapgraph.diagnosis.wording import verdict_words
from support.evidence import array_evidence


def judge(counts, released=0, parameters=None, **options):
    """The Array lets its `released` oldest go in each interval."""
    evidence = array_evidence(counts, released=[released * at for at in range(len(counts))], **options)
    return verdicts.judge(evidence, parameters or Parameters())


def verdict(*arguments, **options):
    return judge(*arguments, **options).verdict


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
    "min_work_share": [
        ({"counts": [9, 9, 9], "objects": 4000, "work": [0, 500, 1001]}, "none"),
        ({"counts": [9, 9, 9], "objects": 4000, "work": [0, 500, 999]}, "unknown"),
    ],
    "uneven_factor": [
        ({"counts": [100, 200, 300], "times": [0, 100, 249]}, "leak"),
        ({"counts": [100, 200, 300], "times": [0, 100, 251]}, "unknown"),
    ],
    "long_series": [
        ({"counts": [100, 150, 200, 250, 300, 350], "released": 1000}, "leak"),
        ({"counts": [100, 150, 200, 250, 300], "released": 1000}, "none"),
    ],
}


@pytest.mark.parametrize("name", EDGES)
def test_a_parameter_decides_its_two_cases_and_fails_one_when_it_moves(name):
    def is_right(parameters):
        return all(verdict(**case, parameters=parameters) == expected for case, expected in EDGES[name])

    value = getattr(Parameters(), name)
    step = 1 if isinstance(value, int) else value * 0.02
    assert is_right(Parameters())
    assert not is_right(replace(Parameters(), **{name: value + step}))
    assert not is_right(replace(Parameters(), **{name: value - step}))


@pytest.mark.parametrize(
    ("work", "expected"), [([0, 800, 1000], "leak"), ([0, 800, 1600], "unknown"), (None, "unknown")]
)
def test_growth_that_falls_only_with_the_work_is_a_leak(work, expected):
    assert verdict([100, 500, 600], work=work) == expected


def test_steps_that_each_shrink_a_little_are_levelling_off():
    assert verdict([0, 1000, 1900, 2710, 3440, 4100]) == "unknown"


def test_a_slightly_smaller_step_is_not_called_free_of_levelling_off():
    even, uneven = (verdict_words(judge([100, 200, last]).reasons, None, None, "")[0] for last in (300, 290))
    assert "no sign of levelling off" in even and "no sign of levelling off" not in uneven


@pytest.mark.parametrize(("limit", "expected"), [(1000, "unknown"), (250, "leak")])
def test_a_limit_raises_doubt_until_it_is_passed(limit, expected):
    found = judge([100, 200, 300], limits={"@max_size": limit})
    assert found.verdict == expected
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


def test_growth_that_ends_with_the_traffic_is_not_cleared():
    assert judge([100, 200, 200], objects=4000, work=[0, 5000, 5050]).reason.kind == "idle"


def test_dumps_alone_never_give_high_confidence_in_a_leak():
    assert judge([100 * at for at in range(1, 9)]).outcome[:2] == ("leak", "medium")


def test_a_long_series_of_a_window_under_rising_traffic_is_no_leak():
    sent = [round(800 * (at + 0.015 * at**2)) for at in range(10)]
    counts = [new - old for new, old in zip(sent[3:], sent, strict=False)]
    assert verdicts.judge(array_evidence(counts, released=sent[:7])).verdict == "none"


@pytest.mark.parametrize(("counts", "expected"), [([2000, 2200, 2400], "unknown"), ([200, 400, 600], "leak")])
def test_after_a_compaction_a_thin_rise_proves_no_leak(counts, expected):
    evidence = replace(array_evidence(counts), survivals={}, no_identity="compacted")
    assert verdicts.judge(evidence).verdict == expected
