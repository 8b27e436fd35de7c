"""When a hunt looks and when it stops, with a clock and a process that are scripted. The verdict is the real one."""

import math
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from heapgraph.api.hunt.loop import Hunt
from heapgraph.api.leaks.budget import over_budget
from heapgraph.capture.recorder import Recorder
from heapgraph.diagnosis.evidence import Intake, ProcessEvidence, dumps_to_weigh
from heapgraph.diagnosis.growth.observations import Observations
from heapgraph.diagnosis.memory.causes import ProcessMemory
from heapgraph.diagnosis.verdict import judge, rank_processes
from heapgraph.diagnosis.watchlist import watchlist
from support.evidence import MB, array_evidence, memory_figures
from support.live import Notes

START = 1_000_000.0


class ScriptedClock:
    seconds = 0.0

    def now(self):
        return START + self.seconds

    def sleep(self, seconds):
        self.seconds += max(seconds, 1e-6)


class Scripted:
    """A process with one holder, and the group that has only this process. Each script is a function of seconds."""

    def __init__(
        self,
        added=lambda t: 1000,
        removed=lambda t: 0,
        native=lambda t: 10,
        work=lambda t: 10_000 * t,
        removals=(),
        evicts=False,
        entry_bytes=400,
        has_size=True,
        killed_at=math.inf,
        declines_from=math.inf,
        loads=None,
    ):
        vars(self).update(locals())
        self.pid, self.diagnosis, self.loaded_at = 7, None, START
        self.clock, self.notes = ScriptedClock(), Notes()
        self.recorder = Recorder(Path(), self.pid, "scripted", "hunt", self.clock)
        self.timeline = self.recorder.timeline
        self.evidence = ProcessEvidence(Observations([], [], [], {}), timeline=self.timeline)
        self.traced_seconds, self.tracing_since = 0, None
        self.read()

    def hunted(self, seconds=600, every=10, stop_at_leak=True):
        Hunt(self, seconds, every, self.notes, self.clock, stop_at_leak).run()
        self.examine()
        return self

    @property
    def answer(self):
        return self.diagnosis.verdict, self.diagnosis.outcome.confidence

    @property
    def living(self):
        return [] if self.has_ended else [self]

    @property
    def has_ended(self):
        return self.timeline.ending != "running"

    def gather(self):
        pass

    def keep(self, busy):
        pass

    def each(self, action):
        if self.clock.seconds >= self.killed_at and not self.has_ended:
            self.recorder.add("end", ending="killed")
        for target in self.living:
            action(target)

    def size(self, seconds):
        return int(self.added(seconds)) - int(self.removed(seconds))

    def read(self):
        now = self.clock.seconds
        sizes = {"key": self.size(now)} if self.timeline.tracks and self.has_size else None
        rss = memory_figures(self.native(now)).rss_bytes + self.size(now) * self.entry_bytes
        self.recorder.add("reading", work=int(self.work(now)), rss_bytes=rss, sizes=sizes)

    def survey(self):
        assert self.tracing_since is None
        now = self.clock.seconds
        self.recorder.add("ledger", work=int(self.work(now)), **memory_figures(self.native(now)).known())
        self.recorder.add("census", containers=[[1, "Array", self.size(now), 8 * self.size(now)]])

    def start_tracing(self):
        self.tracing_since = self.clock.seconds

    def dump(self, round_number):
        now = self.clock.seconds
        self.traced_seconds += now - (self.tracing_since or now)
        self.tracing_since = None
        if now >= self.declines_from:
            self.recorder.notice("no dump", "It does not fit.")
        else:
            self.recorder.add("dump", work=int(self.work(now)), file=f"{round_number}/x", dump_time=str(now))

    def examine(self):
        dumps = self.timeline.dumps[: self.loads]
        if len(dumps) > 1:
            weighed = [dumps[at] for at in dumps_to_weigh([each.work for each in dumps])]
            evidence = self._of(weighed)
            figures = [memory_figures(self.native(each.time - START)) for each in weighed]
            memory = ProcessMemory(figures, evidence.heap.work, times=evidence.heap.times)
            intakes = {}
            if len(dumps) > 4 and dumps[-1].file == dumps[-2].file:
                intakes = dict.fromkeys(
                    evidence.survivals, (self._intake(dumps[1:3]), self._intake(dumps[-2:]))
                )
            self.evidence = replace(evidence, timeline=self.timeline, memory=memory, intakes=intakes)
        self.clock.sleep(2)
        self.judge()

    def _of(self, dumps):
        seconds = [each.time - START for each in dumps]
        return array_evidence(
            [*map(self.size, seconds)],
            self.entry_bytes,
            [int(self.removed(each)) for each in seconds],
            [each.work for each in dumps],
            [each.time for each in dumps],
            objects=50_000,
        )

    def _intake(self, pair):
        first, second = (each.time - START for each in pair)
        return Intake(
            second - first, self.size(second), max(int(self.added(first)) - int(self.removed(second)), 0)
        )

    def judge(self):
        self.diagnosis = judge(self.evidence)

    def track(self):
        for each in watchlist(self.evidence, self.diagnosis) if len(self.timeline.dumps) > 1 else []:
            known = self.timeline.tracks.get("key")
            if not known or (each.needs_probes and not known.is_probed):
                self.recorder.add(
                    "track",
                    key="key",
                    growths=each.growths,
                    addresses=[1] if self.has_size else [],
                    trend=known.trend if known else each.trend,
                    is_whole=True,
                    is_probed=each.needs_probes,
                    removals=list(self.removals) if each.needs_probes and self.has_size else None,
                    evictions=list(self.removals) if each.needs_probes and self.evicts else [],
                )
                self.recorder.add("stacks", key="key", stacks=[{"objects": 9, "frames": ["app.rb:1:in add"]}])

    def view(self):
        return [f"{suspect.path} so far" for suspect in self.diagnosis.suspects]


def steady(t):
    return 100 * t


CACHE = {"removals": ["cache.rb:5"], "evicts": True}


def test_a_plain_leak_is_answered_within_two_minutes_with_three_dumps_and_brief_tracing():
    process = Scripted(steady).hunted()
    assert (process.answer, len(process.timeline.dumps)) == (("leak", "high"), 3)
    assert process.clock.seconds < 90 and process.traced_seconds < 4
    assert process.diagnosis.suspects[0].bytes_per_hour == pytest.approx(100 * 400 * 3600, rel=0.02)


def test_a_leak_without_a_size_is_confirmed_by_two_more_dumps():
    process = Scripted(steady, has_size=False).hunted()
    assert (process.answer, len(process.timeline.dumps)) == (("leak", "medium"), 5)
    assert process.clock.seconds < 120


@pytest.mark.parametrize(("seconds", "every"), [(600, 10), (90, 9), (30, 3), (1800, 10), (3600, 300)])
def test_a_healthy_process_is_watched_to_the_end_with_few_dumps(seconds, every):
    process = Scripted().hunted(seconds, every)
    assert process.answer == ("none", "high")
    assert len(process.timeline.dumps) <= 5 and len(process.timeline.ledgers) <= 121
    assert seconds - 5 <= process.clock.seconds <= seconds + 5
    assert process.diagnosis.observed.seconds > 0.85 * seconds


def test_the_stated_bound_holds():
    least = Scripted().hunted().diagnosis.observed.least_bytes_per_hour
    assert 5 * MB < least < 20 * MB
    assert Scripted(native=lambda t: 10 + 1.1 * least / MB * t / 3600).hunted().answer[0] == "leak"


@pytest.mark.parametrize("full_at", [60, 300, 450])
def test_a_cache_that_fills_up_is_cleared_and_shown_meanwhile(full_at):
    process = Scripted(steady, lambda t: steady(max(t - full_at, 0)), **CACHE).hunted()
    assert process.answer[0] == "none" and process.clock.seconds > 590
    assert any("so far" in note and "Entry" in note for note in process.notes.notes)


def test_a_cache_that_is_not_full_by_the_end_is_no_leak_and_passes_a_check():
    found = Scripted(steady, **CACHE).hunted().diagnosis
    assert (found.verdict, found.outcome.flaw, found.suspects[0].trend) == ("unknown", None, "grew")


def test_a_leak_whose_removal_never_runs_is_watched_to_the_end_and_is_not_certain():
    process = Scripted(steady, removals=["bus.rb:9"]).hunted()
    assert process.answer == ("leak", "medium") and process.clock.seconds > 590


@pytest.mark.parametrize("seconds", [90, 600])
@pytest.mark.parametrize("backlog", [0, 3000, 400_000])
def test_a_queue_that_falls_behind_leaks(seconds, backlog):
    process = Scripted(lambda t: backlog + steady(t), lambda t: 95 * t, removals=["queue.rb:3"])
    assert process.hunted(seconds, min(10, seconds / 10)).answer[0] == "leak"


@pytest.mark.parametrize("seconds", [90, 600])
@pytest.mark.parametrize("evicts", [True, False])
def test_a_sliding_window_under_rising_traffic_is_cleared(seconds, evicts):
    def sent(t):
        return 80 * (t + 0.0015 * t**2) if t > 0 else 0

    process = Scripted(sent, lambda t: sent(t - 25), removals=["window.rb:3"], evicts=evicts)
    assert process.hunted(seconds, min(10, seconds / 10)).answer[0] == "none"


def rejects(t):
    return 200 * (t // 120 * 35 + min(t % 120, 35))


def test_a_leak_that_pauses_is_found_and_is_not_cleared_by_a_short_hunt():
    assert Scripted(rejects).hunted().answer[0] == "leak"
    found = Scripted(rejects).hunted(90, 9).diagnosis
    assert (found.verdict, found.outcome.flaw) == ("unknown", "open") or found.suspects


def test_a_table_that_is_filled_once_at_the_start_is_cleared():
    assert Scripted(lambda t: steady(min(t, 50))).hunted().answer[0] == "none"
    assert Scripted(lambda t: 5000 * (1 - math.exp(-t / 40))).hunted().answer[0] == "none"


@pytest.mark.parametrize("period", [150, 250, 400])
def test_a_rare_job_is_never_cleared(period):
    found = Scripted(lambda t: 1 + t // period, entry_bytes=5 * MB).hunted().diagnosis
    assert found.verdict == "leak" or (found.outcome.flaw == "open" and found.suspects)


def test_a_pool_that_opens_one_more_connection_is_cleared():
    assert Scripted(lambda t: 1 + (t > 450), entry_bytes=150_000).hunted().answer[0] == "none"


def test_a_leak_that_begins_late_gets_a_dump_and_a_line():
    process = Scripted(lambda t: 1000 + steady(max(t - 350, 0))).hunted()
    assert (process.answer[0], process.diagnosis.suspects[0].app_line) == ("leak", "app.rb:1")


@pytest.mark.parametrize(("mb_a_second", "within"), [(0.02, 605), (1, 120)])
def test_a_native_leak(mb_a_second, within):
    process = Scripted(native=lambda t: 10 + mb_a_second * t).hunted()
    assert (process.answer[0], process.diagnosis.suspects[0].holders[0].kind) == ("leak", "native")
    assert process.clock.seconds < within


def test_native_warm_up_is_cleared():
    assert Scripted(native=lambda t: 10 + 0.05 * min(t, 150)).hunted().answer[0] == "none"


def test_an_idle_process_proves_nothing_and_is_not_waited_for():
    process = Scripted(work=lambda t: 40 * t).hunted()
    assert (process.diagnosis.reason.kind, process.diagnosis.outcome.flaw) == ("idle", "open")
    assert process.clock.seconds < 120


def test_a_few_requests_and_ten_minutes_of_timers_do_not_clear_a_process():
    process = Scripted(work=lambda t: 40 * t + 200 * (t // 15)).hunted()
    assert process.diagnosis.reason.kind == "idle"


def test_a_leak_is_not_cleared_because_its_traffic_ended():
    process = Scripted(lambda t: steady(min(t, 45)), work=lambda t: 10_000 * min(t, 45)).hunted()
    assert process.answer[0] == "leak"


@pytest.mark.parametrize("at", [5, 15, 25, 200])
def test_a_process_that_is_killed_is_never_cleared(at):
    found = Scripted(killed_at=at).hunted().diagnosis
    assert (found.reason.kind, found.outcome.flaw) == ("killed", "open")


def test_declined_dumps_lose_no_verdict_and_clear_no_later_growth():
    assert Scripted(steady, removals=["bus.rb:9"], declines_from=60).hunted().answer[0] == "leak"
    assert Scripted(declines_from=60).hunted().answer[0] == "none"
    late = Scripted(lambda t: 1000 + steady(max(t - 200, 0)), declines_from=60).hunted()
    assert late.diagnosis.reason.kind == "growth after the last dump"
    assert Scripted(declines_from=0).hunted().diagnosis.reason.kind == "too few dumps"


def test_dumps_that_cannot_be_loaded_clear_no_later_growth():
    late = Scripted(lambda t: 1000 + steady(max(t - 200, 0)), loads=3).hunted()
    assert late.diagnosis.reason.kind == "growth after the last dump"


def test_a_worker_whose_dumps_are_declined_is_no_bystander():
    workers = [Scripted(declines_from=at).hunted().diagnosis for at in (math.inf, 0)]
    assert rank_processes(workers) == [(1, False), (0, False)]


def test_an_idle_process_proves_nothing_though_a_cache_fills():
    cache = Scripted(steady, work=lambda t: 0, removals=["cache.rb:9"], evicts=True).hunted()
    assert cache.diagnosis.outcome.flaw == "open"


def test_an_excused_leak_does_not_end_the_hunt_and_its_budget_keeps_its_unit():
    short, long = (Scripted(steady).hunted(stop_at_leak=stops) for stops in (True, False))
    assert short.clock.seconds < 120 and long.clock.seconds > 590
    for hunt in (short, long):
        found = hunt.diagnosis
        report = SimpleNamespace(
            processes=[],
            verdict=found.verdict,
            suspects=found.suspects,
            observed=found.observed,
            dumps=range(3),
        )
        per_interval = (steady(10) - steady(0)) * hunt.entry_bytes
        assert over_budget(report, per_interval / 2) and not over_budget(report, per_interval * 2)
