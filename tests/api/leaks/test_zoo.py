"""Real Ruby processes with one planted leak each, or none."""

from itertools import pairwise

import pytest

from support import recordings
from support.zoo import CASES, GEM_CASES, faults_of, run_case

QUICK = ("geocoder", "logins", "rails_timing", "uploads")
CORE = (
    *("audit", "editor", "geocoder", "logins", "outbox", "pricing", "rails_timing", "serializers"),
    *("templates", "tenants", "tracing", "transcript", "uploads", "widgets"),
)
# Healthy programs that look like leaks, and leaks that look healthy or like something else.
HARD = (
    *(
        "buffers",
        "contexts",
        "counters",
        "evening",
        "flags",
        "history",
        "hooks",
        "journal",
        "kinds",
        "parcels",
    ),
    *("paths", "postcodes", "relay", "shadows", "shelf", "spy", "sweepers", "tray", "window"),
)
SETUPS = {
    "system": (None, True),
    "system-untraced": (None, False),
    "3.4": ("3.4", True),
    "3.4-untraced": ("3.4", False),
    "4.0": ("4.0", True),
    "4.0-untraced": ("4.0", False),
}
# The others are left to `make test-exhaustive`. Their recorded evidence is weighed in test_recorded.py.
IN_CI = {
    *((case, "system") for case in (*CORE, "relay", "spy", "window", "paths")),
    *((case, "4.0-untraced") for case in ("geocoder", "logins", "uploads")),
    *(
        ("tracing", "3.4"),
        ("counters", "3.4-untraced"),
        ("shelf", "3.4-untraced"),
        ("tray", "system-untraced"),
    ),
    *(("shipper", "system"), ("backlog", "system-untraced")),
}


def setups_of(case):
    if case in GEM_CASES or case.startswith("rails_"):  # only the system's Ruby has the gems
        return ["system", "system-untraced"]
    if case in HARD:
        return ["system", "system-untraced", "3.4", "3.4-untraced"]
    return ["system", "4.0-untraced", *["system-untraced", "3.4", "4.0"] * (case in CORE)]


def runs():
    for case in CASES + GEM_CASES:
        for name in setups_of(case):
            marks = [] if name == "system" and case in QUICK else [pytest.mark.extended]
            marks += [] if (case, name) in IN_CI else [pytest.mark.exhaustive]
            yield pytest.param(case, name, id=f"{case}-{name}", marks=marks)


@pytest.mark.parametrize(("case", "setup"), list(runs()))
def test_the_one_suspect_is_the_planted_leak(graph, tmp_path, case, setup):
    version, trace = SETUPS[setup]
    files, truth = run_case(case, tmp_path, version, trace)
    dumps = [graph.dump(file) for file in files]
    report = graph.leaks(*dumps)
    for file in files:
        file.unlink()
    recordings.record(f"{case}.{setup}", dumps, truth)

    assert faults_of(report.verdict, report.suspects, truth) == []
    if not truth["leak"]:
        assert report.verdict == "unknown" or report.suspects == []
    if not truth["leak"] or not truth["leaked_class"] or truth.get("unsettled"):
        return
    (suspect,) = report.suspects
    # A stale slot on a thread's stack may own one of them, and a round may not divide evenly.
    steps = pytest.approx([truth["leaked_per_round"]] * 2, abs=1 if truth["leaked_per_round"] >= 45 else 0)
    assert [after - before for before, after in pairwise(suspect.counts)] == steps
    assert suspect.bytes[0] < suspect.bytes[1] < suspect.bytes[2]
    if not trace:
        assert suspect.sites == []
    elif "app_line" not in truth:
        assert any(site.site.endswith(truth["site"]) for site in suspect.sites)
    # Only a holder that is made anew each time shows the line that adds to it.
    is_rebuilt = trace and case in ("paths", "snapshots")
    assert suspect.app_line.endswith(truth["site"]) if is_rebuilt else suspect.app_line is None
    if case == "contexts":
        assert suspect.holders[0].kind == "symbol table"
    if case == "counters":
        assert suspect.samples[0].startswith("tally_marks_of_")
    if case == "widgets":
        assert [file.rpartition("/")[2] for file in suspect.blocks] == ["widgets.rb"] or suspect.blocks[0][
            -1
        ] == "…"
    if "holder_kind" in truth:
        assert suspect.holders[0].kind == truth["holder_kind"]
    if case == "uploads":
        is_omitted = truth["ruby"] >= "3.4"
        assert suspect.holders[0].kind == ("probable finalizer" if is_omitted else "finalizer")
        assert suspect.holders[0].probable == is_omitted
