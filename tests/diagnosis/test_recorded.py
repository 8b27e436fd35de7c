"""The verdict on the recorded evidence of the zoo and of Redmine. It needs no server and no Ruby."""

from dataclasses import replace
from functools import cache

import pytest

from heapgraph.diagnosis.verdict import judge
from support import recordings
from support.redmine import faults_on_redmine
from support.zoo import CASES, GEM_CASES, faults_of


@cache
def diagnosed(name):
    evidence, truth = recordings.read(name)
    return judge(evidence), truth


@pytest.mark.parametrize("name", recordings.names())
def test_the_answer_is_right(name):
    found, truth = diagnosed(name)
    faults = faults_on_redmine if name.startswith("redmine") else faults_of
    assert faults(found.verdict, found.suspects, truth) == []


def test_few_pass_only_because_unknown_is_allowed():
    """Where three dumps cannot settle a case, `unknown` is right. These counts may fall, but not rise."""
    zoo = [diagnosed(name) for name in recordings.names() if not name.startswith("redmine")]
    unknown = [truth["leak"] for found, truth in zoo if found.verdict == "unknown"]
    assert unknown.count(True) <= 14 and unknown.count(False) <= 24


@pytest.mark.parametrize("case", CASES)
def test_counts_alone_find_each_leak_and_clear_a_full_cache(case):
    """As on JRuby, where objects cannot be followed."""
    evidence, truth = recordings.read(f"{case}.system")
    found = judge(replace(evidence, survivals={}, no_identity="runtime"))
    if case in ("tray", "shelf", "window"):  # only survival tells these from leaks
        assert found.verdict == "leak"
    elif case == "filters":  # only survival shows that its lists are copies
        assert found.verdict == "unknown"
    else:
        assert faults_of(found.verdict, found.suspects, truth) == []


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
    assert found.reason.kind == "bounded growth"
