"""Has the agent track the suspects of one process, and records the stacks that add to them."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from heapgraph.api.hunt.requests import Plan, places_to_watch
from heapgraph.capture import tracking
from heapgraph.capture.agent import AgentProcess
from heapgraph.capture.recorder import Recorder
from heapgraph.capture.tracking import Place, Sample
from heapgraph.diagnosis.rates import are_survivors
from heapgraph.diagnosis.watchlist import Watched

# Stacks are fetched as they come, so that they outlive the process and survive Ctrl-C.
_READINGS_PER_FETCH = 5
# These bound the cost to the process over a whole hunt.
_MAX_TRACKED = 40
_MAX_PROBED = 5  # at a time; the others have only their sizes read
_MAX_PROBED_IN_ALL = 12


class Tracker:
    def __init__(self, process: AgentProcess, recorder: Recorder) -> None:
        self._process, self._recorder = process, recorder
        self._plans: dict[str, Plan] = {}
        self._tried: set[str] = set()  # the names of growths
        self._probed: set[str] = set()  # the same
        self._probed_suspects = self._dumps = 0
        self._readings = 0
        self._first_work: dict[str, int] = {}
        self._runs: dict[str, tuple[int, int]] = {}  # of the lines that make objects, and the work by then
        self._fetched: dict[str, int] = {}
        self._widened: set[str] = set()
        self._callers: dict[str, set[Place]] = {}

    def lacking(self, watchlist: Sequence[Watched]) -> list[Watched]:
        """The growths that are not tracked yet, or that have become suspects and need probes."""
        wanted = [each for each in watchlist if each.needs_probes][:_MAX_PROBED]
        # A suspect for which a dump showed no code to watch gets another try with the next dump.
        if (dumps := len(self._recorder.timeline.dumps)) > self._dumps:
            tracks = self._recorder.timeline.tracks.values()
            self._dumps, self._probed = (
                dumps,
                {name for each in tracks if each.is_probed for name in each.growths},
            )
        wanted = [each for each in wanted if self._probed.isdisjoint(each.growths)]
        wanted = wanted[: _MAX_PROBED_IN_ALL - self._probed_suspects]
        new = [each for each in watchlist if each not in wanted and self._tried.isdisjoint(each.growths)]
        lacking = wanted + [
            replace(each, needs_probes=False) for each in new[: _MAX_TRACKED - len(self._plans)]
        ]
        self._tried.update(name for each in lacking for name in each.growths)
        self._probed.update(name for each in wanted for name in each.growths)
        self._probed_suspects += len(wanted)
        return lacking

    def add(self, plans: Sequence[Plan]) -> None:
        """A suspect that has a size already keeps its holders, so that its series goes on."""
        if not plans:
            return
        requests = [
            replace(plan.request, is_addition=True) if plan.request.key in self._plans else plan.request
            for plan in plans
        ]
        tracked = tracking.track(self._process, requests)
        if tracked.unwatched:
            self._recorder.notice("no probes", tracked.unwatched)
        for plan in plans:
            key, request = plan.request.key, plan.request
            if request.has_size and (
                tracked.sizes.get(key) is None or (tracked.sizes[key] or 0) < plan.min_size
            ):
                continue
            first = self._plans.setdefault(key, plan)
            self._first_work.setdefault(key, self._recorder.timeline.readings[-1].work)
            self._recorder.add(
                "track",
                key=key,
                growths=plan.watched.growths,
                addresses=first.addresses,
                trend=first.watched.trend,
                is_whole=first.is_whole,
                is_probed=bool(request.places or request.names or request.cached_on)
                and not tracked.unwatched,
                removals=tracked.removals.get(key),
                evictions=tracked.evictions.get(key, []),
            )

    def sizes_in(self, sample: Sample) -> dict[str, int]:
        measured = (key for key, plan in self._plans.items() if plan.request.has_size)
        return {key: size for key in measured if (size := sample.sizes.get(key)) is not None}

    def note(self, sample: Sample) -> None:
        for key, runs in sample.runs.items():
            # Runs stop being counted once there are enough stacks.
            if key in self._plans and runs > self._runs.get(key, (0, 0))[0]:
                self._runs[key] = runs, sample.work - self._first_work[key]
        self._readings += 1
        if self._plans and self._readings % _READINGS_PER_FETCH == 0:
            self._watch_callers(sample)
            if sample.additions != self._fetched:
                self._fetched = sample.additions
                self.fetch_stacks()
                self._watch_callees()

    def fetch_stacks(self) -> None:
        for key, (stacks, fed_by) in tracking.additions(self._process).items() if self._plans else ():
            if not (plan := self._plans.get(key)):
                continue
            runs, work = self._runs.get(key, (0, 0))
            is_of_all_callers = not (plan.request.has_size or plan.request.cached_on)
            if is_of_all_callers and not are_survivors(stacks, plan.kept_per_work * work, runs):
                stacks = []
            elif (
                not stacks
            ):  # sampling has begun afresh, and the earlier stacks stand until there are new ones
                continue
            track = self._recorder.timeline.tracks[key]
            if (stacks, fed_by) != (track.stacks, track.fed_by):
                self._recorder.add("stacks", key=key, stacks=[*map(asdict, stacks)], fed_by=fed_by)

    def _watch_callers(self, sample: Sample) -> None:
        """Where the code that makes the objects is not the code that adds them."""
        places = {
            key: places_to_watch(leads)
            for key, leads in sample.leads.items()
            if leads and not sample.additions[key] and key in self._plans.keys() - self._widened
        }
        if places:
            self._widened |= places.keys()
            tracking.watch_too(self._process, places)

    def _watch_callees(self) -> None:
        for key, plan in self._plans.items():
            if plan.request.has_size:
                stacks = self._recorder.timeline.tracks[key].stacks
                tracking.watch_callees(self._process, key, stacks, self._callers.setdefault(key, set()))
