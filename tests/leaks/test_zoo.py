"""Real Ruby processes with one planted leak each, or none."""

from itertools import pairwise

import pytest

from support.zoo import CASES, run_case

QUICK = ("geocoder", "logins", "rails_timing", "uploads")
# These run on every set-up, and the other cases on two.
CORE = (
    *("audit", "editor", "geocoder", "logins", "outbox", "pricing", "rails_timing", "serializers"),
    *("templates", "tenants", "tracing", "transcript", "uploads", "widgets"),
)
SETUPS = {"system": (None, True), "4.0-untraced": ("4.0", False)}
MORE_SETUPS = {"system-untraced": (None, False), "3.4": ("3.4", True), "4.0": ("4.0", True)}

CHANGES_PATH = pytest.mark.xfail(reason="the holder is on another owner path in the first dump", strict=True)


def runs():
    for case in CASES:
        for name, (version, trace) in (SETUPS | MORE_SETUPS if case in CORE else SETUPS).items():
            if version is None or not case.startswith("rails_"):
                is_quick = name == "system" and case in QUICK
                is_usual = name == "system" or case == "uploads" or (name in SETUPS and case in QUICK)
                marks = [] if is_quick else [pytest.mark.extended]
                marks += [] if is_usual else [pytest.mark.exhaustive]
                marks += [CHANGES_PATH] * ((case, name) == ("tracing", "3.4"))
                yield pytest.param(case, version, trace, id=f"{case}-{name}", marks=marks)


@pytest.mark.parametrize(("case", "version", "trace"), list(runs()))
def test_the_one_suspect_is_the_planted_leak(graph, tmp_path, case, version, trace):
    files, truth = run_case(case, tmp_path, version, trace)
    report = graph.leaks(*files)
    for file in files:
        file.unlink()

    if not truth["leak"]:
        assert (report.verdict, report.suspects) == ("none", [])
        return
    assert report.verdict == "leak"
    (suspect,) = report.suspects
    assert suspect.class_name == truth["leaked_class"]
    # A stale slot on a thread's stack may own one of them.
    steps = pytest.approx([truth["leaked_per_round"]] * 2, abs=1 if truth["leaked_per_round"] >= 50 else 0)
    assert [after - before for before, after in pairwise(suspect.counts)] == steps
    assert suspect.bytes[0] < suspect.bytes[1] < suspect.bytes[2]
    assert {holder.address for holder in suspect.holders} == (set(truth["holder_addresses"]) or {None})
    if trace:
        assert any(site.site.endswith(truth["site"]) for site in suspect.sites)
    else:
        assert suspect.sites == []
    if "holder_kind" in truth:
        assert suspect.holders[0].kind == truth["holder_kind"]
    if case == "uploads":
        is_omitted = truth["ruby"] >= "3.4"
        assert suspect.holders[0].kind == ("probable finalizer" if is_omitted else "finalizer")
        assert suspect.holders[0].probable == is_omitted
