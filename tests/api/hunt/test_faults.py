"""Programs on which a verdict is easily wrong. The first comment of each has its truth.

Live, each is hunted with the default settings, and `leaks`, `report` and `memory` on the folder must say the same.
That takes up to ten minutes each, so CI weighs their recorded evidence instead.
"""

import json
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

import heapgraph
from heapgraph.diagnosis.verdict import judge
from support import outside, recordings
from support.commands import HEAPGRAPH
from support.zoo import ZOO

FAULTS = Path(__file__).with_name("faults")
SERVED = ("lockout", "rejects")


class Truth(NamedTuple):
    verdicts: tuple[str, ...]
    statuses: tuple[int, ...]  # of --check
    holder: str | None = None  # a part of the first suspect's holder's path
    line: int | None = None
    ending: str = "running"
    ends_early: bool = False  # long before its time is up


LEAK, UNPROVED = (("leak",), (3,)), (("unknown",), (1,))
HUNTS = {
    "bounded_cache": Truth(("none",), (0,)),
    "ttl_cache": Truth(("none",), (0,)),
    "lockout": Truth(("none",), (0,)),
    "listener": Truth(*LEAK, "Listener#run", 12, ends_early=True),
    "local_hoard": Truth(*LEAK, "work", 6, ends_early=True),
    "thread_hoard": Truth(*LEAK, "consume", 6, ends_early=True),
    "queue_behind": Truth(*LEAK, "Mailer::QUEUE", 6),
    "rejects": Truth(*LEAK, "@rejected", 10),
    "rare_job": Truth(("leak", "unknown"), (3, 1), "Reports::ALL"),
    "labels": Truth(*LEAK, "(native memory)"),
    "idle": Truth(*UNPROVED),
    "ends_early": Truth(*UNPROVED, "Log::ALL", ending="exited"),
    "oom_killed": Truth(("unknown",), (1, 137), ending="killed"),
    "worker_crash": Truth(*UNPROVED, "Log::ALL", ending="killed"),
}
# Seven dumps of `run`, three seconds apart, after a warm-up of that many seconds.
RUNS = {
    "long-lockout": ("lockout", 27, ("none",)),
    "long-queue_behind": ("queue_behind", 3, ("leak",)),
    "long-thread_hoard": ("thread_hoard", 3, ("leak",)),
    "long-idle": ("idle", 3, ("unknown",)),
}
# These take their own dumps: the program's arguments, the Ruby, the verdict and the first suspect's class.
SERIES = {
    "compacted": (["compact_plain.rb"], None, "none", None),
    "not-compacted": (["compact_plain.rb", "nocompact"], None, "none", None),
    "new_holder": (["new_holder.rb"], None, "unknown", "Hash"),
    "threads": (["threads.rb"], "3.4", "leak", "Thread"),
}


def command_of(name):
    return [outside.ruby(), *([ZOO / "serve.rb"] if name in SERVED else []), FAULTS / f"{name}.rb"]


def assert_suspect_is_right(suspects, truth):
    assert bool(suspects) == bool(truth.holder)
    if truth.holder:
        assert truth.holder in suspects[0].holders[0].path
    if truth.line:
        assert suspects[0].app_line.endswith(f".rb:{truth.line}")


def bounds(observed):
    return observed and {key: observed[key] for key in ("seconds", "least_bytes_per_hour")}


def check_folder(graph, name, folder, answer, status):
    """`answer` is the hunt's JSON, and `status` that of its check."""
    truth, report = HUNTS[name], graph.leaks(folder)
    dumps = [graph.dump(file) for file in report.processes[0].files]
    said = {key: answer[key] for key in ("verdict", "confidence", "ending", "proves_nothing")}
    said["observed"] = bounds(answer["observed"])
    recordings.record(name, dumps, said, recordings.HUNTS)
    assert heapgraph.to_data(report) == answer
    in_report = graph.report(folder).leaks
    assert (in_report.verdict, in_report.reason) == (report.verdict, report.reason)
    assert [each.app_line for each in in_report.suspects] == [each.app_line for each in report.suspects]
    assert graph.memory(folder) == report.memory
    assert (report.verdict in truth.verdicts, status in truth.statuses, report.ending) == (
        True,
        True,
        truth.ending,
    )
    assert_suspect_is_right(report.suspects, truth)
    assert not truth.ends_early or report.observed.seconds < 300


@pytest.mark.extended
@pytest.mark.exhaustive
@pytest.mark.parametrize("name", HUNTS)
def test_a_live_hunt_is_right_and_its_folder_says_the_same(graph, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)  # some of the programs look for the default folder
    command = [*HEAPGRAPH, "hunt", "--check", "--format", "json", "--", *command_of(name)]
    ran = subprocess.run(command, stdout=subprocess.PIPE)
    [folder] = Path().glob("heap-*")
    check_folder(graph, name, folder, json.loads(ran.stdout), ran.returncode)


@pytest.mark.parametrize("name", HUNTS)
def test_the_evidence_of_a_hunts_folder_gives_the_hunts_answer(name):
    evidence, said = recordings.read(name, recordings.HUNTS)
    found, truth = judge(evidence), HUNTS[name]
    assert said == {
        "verdict": found.verdict,
        "confidence": found.outcome.confidence,
        "observed": bounds(heapgraph.to_data(found.observed)),
        "ending": evidence.timeline.ending,
        "proves_nothing": found.outcome.flaw is not None,
    }
    status = 3 if found.verdict == "leak" else 1 if found.outcome.flaw else 0
    assert (found.verdict in truth.verdicts, status in truth.statuses) == (True, True)
    assert_suspect_is_right(found.suspects, truth)


@pytest.mark.extended
@pytest.mark.parametrize("name", SERIES)
def test_a_program_that_takes_its_own_dumps(graph, tmp_path, name):
    (script, *arguments), version, verdict, class_name = SERIES[name]
    command = [outside.ruby(version), "-r", heapgraph.agent_path(), FAULTS / script, *arguments]
    subprocess.run(command, cwd=tmp_path, check=True)
    report = graph.leaks(tmp_path)
    assert (report.verdict, [each.class_name for each in report.suspects]) == (
        verdict,
        [class_name] if class_name else [],
    )
    assert report.proves_nothing == (verdict == "unknown")


@pytest.mark.extended
@pytest.mark.exhaustive
@pytest.mark.parametrize("name", RUNS)
def test_a_long_run_is_right_and_its_folder_says_the_same(graph, tmp_path, name):
    program, warmup, verdicts = RUNS[name]
    with heapgraph.Program(command_of(program)) as running:
        dumps = running.capture(tmp_path, every=3, count=7, warmup=warmup)
    report = heapgraph.program_leaks(graph, dumps)
    recordings.record(name, [graph.dump(file) for file in dumps[0].files], report.verdict, recordings.HUNTS)
    assert report.verdict in verdicts
    assert graph.leaks(tmp_path) == report


@pytest.mark.parametrize("name", RUNS)
def test_the_evidence_of_a_long_run(name):
    evidence, said = recordings.read(name, recordings.HUNTS)
    assert len(evidence.heap.dumps) == 7
    assert judge(evidence).verdict == said in RUNS[name][2]
