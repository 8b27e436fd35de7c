"""The course of a hunt: a warm-up, three dumps, then cheap readings and a few more dumps until there is an answer.

It only chooses when to look and when to stop. What the evidence means is for `diagnosis` to say.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

from heapgraph.capture.series import in_rounds
from heapgraph.common.clock import Clock
from heapgraph.common.errors import CaptureError
from heapgraph.common.progress import Progress
from heapgraph.common.sizes import duration
from heapgraph.common.timeline import Timeline
from heapgraph.diagnosis.evidence import (
    DUMPS_FOR_A_VERDICT,
    busy_times,
    growing_containers,
    rss_gain,
)
from heapgraph.diagnosis.parameters import DEFAULTS
from heapgraph.diagnosis.verdict import Diagnosis

# All waits are in intervals, so that one figure sets the pace of a whole hunt.
_READINGS_PER_INTERVAL = 10
_MAX_PAUSE_SECONDS = 1.0
_IDLE_INTERVALS = 6  # without traffic, after which waiting for it ends
_MIN_BUSY_READINGS = 3
_WARM_UP_SHARE = 0.25  # of the time allowed, at most
_TRACING_SHARE = 1 / 3  # of an interval, before a dump
_JUDGEMENTS_PER_INTERVAL = 2
# A leak whose sizes cannot confirm it must hold in dumps this many intervals after the first.
_CONFIRMING_INTERVALS = (4, 8)
_SIZES_INTERVALS = 5  # that sizes get for confirming it first
# Native memory also grows while C libraries warm up, so only this many times the noise ends a hunt early.
_PLAIN_NATIVE_FACTOR = 10
_MAX_SURPRISE_DUMPS = 2
_SURPRISE_INTERVALS = 3  # since the last dump, at least
_MIDDLE_SHARE = 0.15  # of the hunt's length: a dump this near to the halfway point counts as the middle dump
_MAX_SURVEYS = 120  # of the ledger and the census, which each take a moment of the process's time
_VIEW_SECONDS = 10.0
_MAX_VIEW_SECONDS = 60.0
_MAX_IN_VIEW = 3
_WITH_TURNOVER = ("backlog", "rose with turnover", "follows traffic")


class Hunted(Protocol):
    """What the loop needs of a process."""

    pid: int
    diagnosis: Diagnosis | None
    loaded_at: float  # when it last loaded a file

    @property
    def timeline(self) -> Timeline: ...

    def read(self) -> None: ...

    def survey(self) -> None:
        """Read the ledger and the census."""

    def start_tracing(self) -> None: ...

    def dump(self, round_number: int) -> None:
        """Take a dump, and stop the tracing."""

    def examine(self) -> None:
        """Load the new dumps, and judge."""

    def judge(self) -> None:
        """With the latest readings."""

    def track(self) -> None:
        """Start tracking the suspects that are not tracked yet."""

    def view(self) -> list[str]: ...


class Group(Protocol):
    """The processes of a hunt, which are all read and dumped in step."""

    @property
    def living(self) -> Sequence[Hunted]: ...

    @property
    def has_ended(self) -> bool: ...

    def gather(self) -> None: ...

    def keep(self, busy: Sequence[Hunted]) -> None: ...

    def each(self, action: Callable[[Hunted], None]) -> None: ...


class _Look(NamedTuple):
    """A round of dumps after the first three."""

    time: float
    dumps: int
    is_last: bool


class Hunt:
    def __init__(
        self,
        targets: Group,
        seconds: float,
        every: float,
        progress: Progress,
        clock: Clock,
        stop_at_leak: bool = True,
    ) -> None:
        self._stop_at_leak = stop_at_leak
        self._targets, self._clock, self._note = targets, clock, progress.note
        self._seconds, self._every = seconds, every
        self._deadline = clock.now() + seconds
        self._pause = min(every / _READINGS_PER_INTERVAL, _MAX_PAUSE_SECONDS)
        self._survey_seconds = max(min(every, seconds / (2 * DEFAULTS.min_readings)), seconds / _MAX_SURVEYS)
        self._survey_at = self._view_at = self._first_dump_at = self._last_dump_at = self._tracking_at = 0.0
        self._began_at = 0.0
        self._view_seconds = min(every, _VIEW_SECONDS)
        self._interval = every  # between the first dumps, with the time that they took
        self._look_seconds = 0.0  # about what it takes to dump, load and judge every process once
        self._round = 1
        self._is_tracing = False  # a survey would fill the tracer with its own objects
        self._surprises = 0
        self._earlier_leaks: set[str] = set()  # the fingerprints that led before the latest look

    def run(self, before_loading: Callable[[], None] = lambda: None) -> None:
        self._began_at = self._clock.now()
        self._warm_up()
        if self._targets.living:
            self._first_round(before_loading)
        while self._targets.living and not self._is_answered():
            if not (look := self._next_look()):
                self._watch(self._deadline - self._pause)
                return
            is_surprised = self._watch(look.time - self._tracing_seconds, self._has_surprise)
            if not self._targets.living or self._is_answered():
                return
            if is_surprised:
                self._surprises += 1
                self._look(_Look(self._clock.now(), 1, is_last=False))
            # The readings may have made this look needless, or shown that the last one needs a pair.
            elif (look := self._next_look()) and look.time - self._clock.now() < self._every:
                self._look(look)
                if look.is_last:
                    return

    def _next_look(self) -> _Look | None:
        """None if there is no time for another."""
        end = self._deadline - self._look_seconds
        if end - self._last_dump_at < self._every:
            return None
        dumps = 2 if self._wants_pair() and end - self._last_dump_at > 2 * self._interval else 1
        last = end - (dumps - 1) * self._interval
        earlier = min(self._planned_looks(last), default=None)
        return _Look(last, dumps, is_last=True) if earlier is None else _Look(earlier, 1, is_last=False)

    @property
    def _tracing_seconds(self) -> float:
        return _TRACING_SHARE * self._every

    def _warm_up(self) -> None:
        """Warm-up is over once there is traffic, and no file has been loaded for an interval."""
        self._note("Waiting for the process to warm up under traffic.")
        targets, is_told = self._targets, False
        for _ in self._readings(self._clock.now() + self._seconds * _WARM_UP_SHARE):
            targets.gather()
            if not targets.living:
                continue
            quiet = self._clock.now() - max(target.loaded_at for target in targets.living)
            is_busy = any(_is_busy(each, each.loaded_at) for each in targets.living)
            if (is_busy and quiet >= self._every) or self._has_been_idle(_IDLE_INTERVALS):
                break
            if not is_told and self._has_been_idle(2):
                self._note("The process has no traffic. Send it the requests or jobs under which it grows.")
                is_told = True
        if not targets.living and not targets.has_ended:
            raise CaptureError(
                "None of the program's processes runs the agent.",
                "It needs CRuby 2.7 or later, and RUBYOPT and RUBYLIB as heapgraph sets them. "
                "If Ruby starts late, pass a longer --for.",
            )
        # Wrappers such as foreman have no traffic, and neither has a master.
        targets.keep(
            [each for each in targets.living if busy_times(each.timeline, each.loaded_at, DEFAULTS)]
            or targets.living
        )

    def _first_round(self, before_loading: Callable[[], None]) -> None:
        self._first_dump_at = self._survey_at = self._clock.now()
        self._take_dumps(DUMPS_FOR_A_VERDICT, traces_first=False)
        self._interval = max(
            (self._last_dump_at - self._first_dump_at) / (DUMPS_FOR_A_VERDICT - 1), self._every
        )
        before_loading()
        began = self._clock.now()
        self._targets.each(lambda target: target.examine())
        dumping = self._interval - self._every
        self._look_seconds = dumping + (self._clock.now() - began) / (DUMPS_FOR_A_VERDICT - 1)
        self._go_on()
        self._tracking_at = self._clock.now()

    def _look(self, look: _Look) -> None:
        self._round += 1
        leaking = (found for found in self._diagnoses() if found.verdict == "leak")
        self._earlier_leaks = {found.suspects[0].fingerprint for found in leaking}
        self._take_dumps(look.dumps, traces_first=look.dumps == 1)
        self._targets.each(lambda target: target.examine())
        if not look.is_last:
            self._go_on()

    def _take_dumps(self, count: int, traces_first: bool) -> None:
        """Only the last of them has allocation sites: tracing slows the process, and takes memory."""

        def wait(number: int) -> bool:
            seconds = self._every if number > 1 else self._tracing_seconds if traces_first else 0
            until = self._clock.now() + seconds
            if number > 1 and self._targets.living:
                self._note(f"Waiting {seconds:.0f} s for dump {number} of {count}.")
            if number == count:
                self._read_until(until - self._tracing_seconds)
                self._is_tracing = True
                self._targets.each(lambda target: target.start_tracing())
                until = max(until, self._clock.now() + self._tracing_seconds)  # starting it may take seconds
            self._read_until(until)
            return bool(self._targets.living)

        for _ in in_rounds(count, wait):
            self._last_dump_at = self._clock.now()
            self._targets.each(lambda target: target.dump(self._round))
        self._is_tracing = False

    def _go_on(self) -> None:
        if self._clock.now() >= self._deadline or not self._targets.living or self._is_answered():
            return
        self._targets.each(lambda target: target.track())
        self._targets.each(lambda target: target.judge())
        left = duration(self._deadline - self._clock.now())
        if suspects := sum(len(each.suspects) for each in self._diagnoses()):
            counted = "1 suspect" if suspects == 1 else f"{suspects} suspects"
            self._note(f"Tracking {counted}, for up to {left}. Ctrl-C gives the answer so far.")
        else:
            self._note(f"No leak so far. Watching for {left} more. Ctrl-C gives the answer so far.")
        self._view_at = self._clock.now() + self._view_seconds

    def _watch(self, until: float, should_look: Callable[[], bool] = bool) -> bool:
        """Read and judge until then, or until the plan must change. Returns whether `should_look` ended it."""
        judge_at = self._clock.now() + self._every / _JUDGEMENTS_PER_INTERVAL
        for _ in self._readings(until):
            if self._clock.now() < judge_at:
                continue
            self._targets.each(lambda target: target.judge())
            judge_at = self._clock.now() + self._every / _JUDGEMENTS_PER_INTERVAL
            if self._is_answered():
                break
            self._targets.each(lambda target: target.track())
            self._show_view()
            if until - self._clock.now() > self._interval and should_look():
                return True
        return False

    def _readings(self, until: float) -> Iterator[None]:
        """Read every process, again and again, for as long as any lives."""
        while self._clock.now() < until and not self._targets.has_ended:
            self._clock.sleep(min(self._pause, until - self._clock.now()))
            self._targets.each(lambda target: target.read())
            if self._first_dump_at and not self._is_tracing and self._clock.now() >= self._survey_at:
                self._targets.each(lambda target: target.survey())
                self._survey_at = self._clock.now() + self._survey_seconds
            yield

    def _read_until(self, until: float) -> None:
        for _ in self._readings(until):
            pass

    def _planned_looks(self, last: float) -> Iterator[float]:
        """The times of dumps before the last. The verdict compares the first half of the hunt with the second."""
        first = self._first_dump_at
        middle = (first + last) / 2
        times = [middle] if middle - self._last_dump_at > _MIDDLE_SHARE * (last - first) else []
        if any(map(_needs_more_dumps, self._diagnoses())):
            confirming = [first + count * self._interval for count in _CONFIRMING_INTERVALS]
            tracks = (track for each in self._targets.living for track in each.timeline.tracks.values())
            if any(track.addresses for track in tracks):
                # Sizes mostly confirm a leak without another dump, however long the first three took to load.
                confirming = [max(confirming[-1], self._tracking_at + _SIZES_INTERVALS * self._interval)]
            times += confirming
        return (time for time in times if self._last_dump_at + self._every < time < last - self._every)

    def _has_surprise(self) -> bool:
        """Whether the cheap readings show growth that only a dump can put a name to."""
        is_early = self._clock.now() - self._last_dump_at < _SURPRISE_INTERVALS * self._interval
        if is_early or self._surprises >= _MAX_SURPRISE_DUMPS:
            return False
        return any(map(_has_grown_unseen, self._targets.living))

    def _wants_pair(self) -> bool:
        """Two dumps close together show a holder's intake, which tells a backlog from a sliding window."""
        candidates = (each for found in self._diagnoses() for each in (*found.candidates, *found.cleared))
        return any(
            each and each.lead.track and each.lead.reason.kind in _WITH_TURNOVER for each in candidates
        )

    def _is_answered(self) -> bool:
        """One certain leak is enough. Without traffic there is nothing to wait for."""
        diagnoses = self._diagnoses()
        spanned = (self._last_dump_at - self._first_dump_at) / self._interval
        has_held = [
            found
            for found in diagnoses
            if found.verdict == "leak" and found.suspects[0].fingerprint in self._earlier_leaks
        ]
        has_lasted = spanned >= _CONFIRMING_INTERVALS[-1] - 1 and any(map(_is_plain, has_held))
        if self._stop_at_leak and (has_lasted or any(map(_is_certain, diagnoses))):
            return True
        is_idle = bool(diagnoses) and all(found.reason.kind == "idle" for found in diagnoses)
        return is_idle and self._has_been_idle(_IDLE_INTERVALS)

    def _show_view(self) -> None:
        """Ever less often, so that ten minutes take a screenful."""
        if self._clock.now() < self._view_at:
            return
        for target in self._targets.living:
            for line in target.view()[:_MAX_IN_VIEW]:
                self._note(f"  {target.pid}  {line}")
        self._view_seconds = min(2 * self._view_seconds, _MAX_VIEW_SECONDS)
        self._view_at = self._clock.now() + self._view_seconds

    def _diagnoses(self) -> list[Diagnosis]:
        return [target.diagnosis for target in self._targets.living if target.diagnosis]

    def _has_been_idle(self, intervals: float) -> bool:
        since = self._clock.now() - intervals * self._every
        return self._began_at <= since and not any(
            each.timeline.readings[0].time > since or _is_busy(each, since) for each in self._targets.living
        )


def _is_busy(target: Hunted, since: float) -> bool:
    return len(busy_times(target.timeline, since, DEFAULTS)) >= _MIN_BUSY_READINGS


def _has_grown_unseen(target: Hunted) -> bool:
    found, timeline = target.diagnosis, target.timeline
    if not found or found.verdict == "leak":
        return False
    since = timeline.dumps[-1].time if timeline.dumps else 0
    return bool(
        growing_containers(timeline, since, DEFAULTS)
        or (not found.suspects and rss_gain(timeline, since, DEFAULTS))
    )


def _is_certain(found: Diagnosis) -> bool:
    """A leak that comes in bursts may be confirmed during a pause, before any line was seen to add to it."""
    if found.reason.kind != "confirmed leak":
        return False
    return bool(found.suspects[0].stacks) or found.reason.figures["cause"].kind != "rose in bursts"


def _needs_more_dumps(found: Diagnosis) -> bool:
    """A leak that sizes may never confirm. Where code can remove entries, only time can tell."""
    if found.verdict != "leak":
        return False
    candidate = found.candidates[0]
    track = candidate.lead.track if candidate else None
    is_removable = candidate is not None and candidate.lead.reason.kind in (
        "backlog",
        "rose despite removals",
    )
    return not is_removable and not (track and track.removals)


def _is_plain(found: Diagnosis) -> bool:
    if not _needs_more_dumps(found):
        return False
    if found.candidates[0] or not found.memory:
        return True
    if any(site.app_line and site.is_inferred for site in found.memory.native_sites[:1]):
        return False  # more samples may make its line certain
    gained = (found.suspects[0].bytes[-1] or 0) - (found.suspects[0].bytes[0] or 0)
    return gained >= _PLAIN_NATIVE_FACTOR * DEFAULTS.ledger_noise(found.memory.rss_bytes[0])
