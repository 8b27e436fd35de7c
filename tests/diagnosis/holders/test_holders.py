"""The right holder, class and share, on real Ruby programs that each mislead in their own way."""

import subprocess
from pathlib import Path

import pytest

import heapgraph
from support import outside
from support.live import need_gem

RUN = Path(__file__).with_name("programs") / "run.rb"
extended, exhaustive = pytest.mark.extended, pytest.mark.exhaustive


@pytest.fixture
def leaks(graph, tmp_path):
    def run(program, *arguments, version=None, options=("--disable-gems",)):
        ruby = [outside.ruby(version), *options, "-r", heapgraph.agent_path()]
        subprocess.run([*ruby, RUN, program, tmp_path, *arguments], check=True)
        report = graph.leaks(*(tmp_path / f"{number}.json" for number in (1, 2, 3)))
        # Each share is rounded to a thousandth.
        assert sum(each.evidence.share for each in (*report.suspects, *report.set_aside)) < 1.005
        return report

    return run


def test_a_counter_is_no_limit(leaks):
    report = leaks("counter")
    assert (report.verdict, report.suspects[0].evidence.limit) == ("leak", None)


@extended
@pytest.mark.parametrize(
    "version", ["3.4", *(pytest.param(each, marks=exhaustive) for each in ("3.3", "4.0"))]
)
def test_yjit_is_never_the_holder(leaks, version):
    (suspect,) = leaks("compiled_closure", version=version, options=("--disable-gems", "--yjit")).suspects
    assert suspect.holders[0].path.startswith("Tracker")


@extended
@pytest.mark.parametrize(
    "arguments",
    [
        ("untraced", "compact"),
        *(pytest.param(each, marks=exhaustive) for each in [("traced", "compact"), ()]),
    ],
)
def test_turnover_is_no_leak_with_or_without_compaction(leaks, arguments):
    report = leaks("window", *arguments)
    assert (report.verdict, report.set_aside[0].cause) == ("none", "turnover")


def test_a_leak_inside_pooled_objects_shows_while_some_are_checked_out(leaks):
    (suspect,) = leaks("checked_out", "leak").suspects
    assert (suspect.trend, suspect.counts, suspect.holder_count) == ("steady", [1000, 1200, 1400], 6)


@extended
def test_objects_that_return_to_their_pool_are_no_growth(leaks):
    report = leaks("checked_out", "untraced")
    assert report.verdict == "none"
    assert [(each.cause, each.evidence.share) for each in report.set_aside] == [("changed hands", 0)]


def test_two_leaks_that_share_objects_are_two_suspects(leaks):
    hooks, trail = leaks("two_leaks").suspects
    assert [(holder.kind, holder.length) for holder in hooks.holders] == [("container", 800)]
    assert hooks.holders[0].path.startswith("Model")
    assert [holder.path for holder in trail.holders] == ["Audit::TRAIL → Array"]
    assert hooks.evidence.share + trail.evidence.share > 0.95


def test_holders_are_ranked_by_what_each_would_free(leaks):
    (suspect,) = leaks("two_holders").suspects
    log, by_id = suspect.holders
    assert (log.path, by_id.path) == ("Jobs::LOG → Array", "Jobs::BY_ID → Hash")
    assert by_id.freed_bytes == 0 and 800_000 < log.freed_bytes < suspect.freed_bytes


@extended
def test_a_weak_map_does_not_lead(leaks):
    report = leaks("weak_map")
    assert [each.class_name for each in report.suspects] == ["Visit"]
    assert {each.cause for each in report.set_aside if each.class_name == "ObjectSpace::WeakMap"} == {
        "side effect"
    }


@extended
def test_the_default_of_a_hash_is_told_from_a_cache(leaks):
    (suspect,) = leaks("hash_default").suspects
    assert "hash default" in suspect.signs and "its own copy" in suspect.remedy.summary


@extended
@exhaustive
@pytest.mark.parametrize(
    ("program", "class_name"),
    [
        ("models", "Order"),
        ("kept_subclasses", "Class"),
        ("view_paths", "ActionView::OptimizedFileSystemResolver"),
    ],
)
def test_in_rails_the_cause_leads_with_most_of_the_growth(leaks, program, class_name):
    need_gem("rails")
    first, *others = leaks(program, options=()).suspects
    assert (first.class_name, first.evidence.share > 0.7) == (class_name, True)
    assert {each.class_name for each in others} <= {"(method)"}
