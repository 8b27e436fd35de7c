"""The model on the recorded evidence of the zoo and of Redmine. It needs no server and no Ruby."""

import pytest

from heapgraph.diagnosis.growth.model import Model
from heapgraph.diagnosis.growth.verdict import diagnose
from support import recordings
from support.redmine import faults_on_redmine
from support.zoo import CASES, GEM_CASES, faults_of


def recorded():
    for name in recordings.names():
        miss = recordings.KNOWN_MISSES.get(name.partition(".")[0])
        yield pytest.param(name, marks=[pytest.mark.xfail(reason=miss, strict=True)] if miss else [])


def diagnosed(name):
    seen, survivals, truth = recordings.read(name)
    return diagnose(seen, survivals, Model()), truth


@pytest.mark.parametrize("name", list(recorded()))
def test_the_answer_is_right(name):
    found, truth = diagnosed(name)
    faults = faults_on_redmine if name.startswith("redmine") else faults_of
    assert faults(found.judgement.verdict, found.suspects, truth) == []


@pytest.mark.parametrize("case", CASES)
def test_counts_alone_find_each_leak_and_clear_a_full_cache(case):
    """As on JRuby, where objects cannot be followed."""
    seen, _, truth = recordings.read(f"{case}.system")
    found = diagnose(seen, {}, Model())
    if case in ("tray", "shelf", "window"):  # only survival tells these from leaks
        assert found.judgement.verdict == "leak"
    elif case == "filters":  # only survival shows that its lists are copies
        assert found.judgement.verdict == "unknown"
    else:
        assert faults_of(found.judgement.verdict, found.suspects, truth) == []


def test_every_case_has_a_recording():
    assert {name.partition(".")[0] for name in recordings.names()} == {*CASES, *GEM_CASES, "redmine"}


@pytest.mark.parametrize(
    ("case", "path", "cause"),
    [
        ("tray", "App → Array → App::Reading", "turnover"),
        ("shelf", "App → Hash → String", "turnover"),
        ("window", "App → Array → App::Sample", "turnover"),
        ("recents", "Recents → Array → Recents::Event", "limit"),
        ("seats", "Bookings → Hash → Seats::Seat", "changed hands"),
        ("templates", "Templates → Hash → Array", "stopped"),
    ],
)
def test_what_is_set_aside_has_its_cause(case, path, cause):
    found, _ = diagnosed(f"{case}.system")
    assert (path, cause) in [(each.path, each.cause) for each in found.set_aside]


@pytest.mark.parametrize("case", ["buffers", "postcodes", "flags", "evening", "parcels"])
def test_shrinking_steps_are_called_so(case):
    found, _ = diagnosed(f"{case}.system")
    assert [each.trend for each in found.suspects] == ["slowing"]
    assert "no sign of levelling off" not in found.judgement.reason
