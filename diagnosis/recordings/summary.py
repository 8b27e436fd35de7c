"""Groups a recording's deaths by their cause, and finds the deploy that a leak began with."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from heapgraph.common.clock import iso_time
from heapgraph.common.timeline import Timeline
from heapgraph.diagnosis.parameters import Parameters
from heapgraph.diagnosis.peak_report import Peak
from heapgraph.diagnosis.peaks import beyond_leaks
from heapgraph.diagnosis.recording_report import DeathCause, Deaths, Deploy, Life, Recording
from heapgraph.diagnosis.recordings.courses import Course, course_of, grows_alike, stays_below, would_show
from heapgraph.diagnosis.recordings.endings import is_rising, is_short_of_memory
from heapgraph.diagnosis.verdict import Diagnosis

_Cause = tuple[DeathCause, str | None]


@dataclass(eq=False)
class Member:
    """A process of a recording, as far as it has been judged."""

    folder: str
    timeline: Timeline
    diagnosis: Diagnosis
    parameters: Parameters
    has_dumps: bool = False  # its diagnosis rests on some

    @cached_property
    def course(self) -> Course:
        return course_of(self.timeline, self.parameters)

    @property
    def release(self) -> str | None:
        return self.timeline.origin.release if self.timeline.origin else None

    @property
    def is_killed(self) -> bool:
        return self.timeline.ending == "killed"

    @property
    def leak(self) -> str | None:
        if self.diagnosis.verdict != "leak":
            return None
        suspect = self.diagnosis.suspects[0]
        return suspect.holders[0].path if suspect.evidence else suspect.class_name

    @cached_property
    def life(self) -> Life:
        timeline, limit = self.timeline, self.timeline.limit
        rss = [each.rss_bytes for each in timeline.readings[-1:] if each.rss_bytes]
        top = max(
            rss + [rise.rss_bytes for rise in timeline.rises.values() if not rise.is_over], default=None
        )
        return Life(
            self.folder,
            timeline.pid,
            timeline.origin.host if timeline.origin else "",
            self.release,
            iso_time(timeline.first_time),
            iso_time(timeline.last_time),
            round(timeline.last_time - timeline.first_time, 1),
            timeline.ending,
            top,
            limit.bytes if limit else None,
            limit.used_bytes + (top - rss[0] if top and rss else 0) if limit else None,
        )

    def leaks_like(self, other: "Member") -> bool:
        is_sibling = other.leak is not None and other.timeline.role == self.timeline.role
        return is_sibling and grows_alike(self.course, other.course, self.parameters)

    def learn_from(self, others: Sequence["Member"]) -> None:
        """Without dumps of its own, its long rises pass for peaks, though they are the leak of a sibling."""
        for other in others:
            if not self.has_dumps and self.leaks_like(other):
                peaks = beyond_leaks(self.diagnosis.peaks, other.diagnosis.suspects, self.parameters)
                self.diagnosis = replace(self.diagnosis, peaks=peaks)

    def stands_for(self, other: "Member") -> bool:
        """Whether the dumps of `other` would tell nothing that this process's have not."""
        if other.timeline.role != self.timeline.role:
            return False
        if self.leak:
            return not other.is_killed or other.leaks_like(self) or is_rising(other.timeline)
        is_later_release = (
            other.release != self.release and other.timeline.first_time > self.timeline.first_time
        )
        return not is_later_release and stays_below(other.course, self.course.last_bytes, self.parameters)


def summarise(members: Sequence[Member], bystanders: int) -> Recording:
    """`members` are worst first."""
    endings = [each.timeline.ending for each in members]
    return Recording(
        began=min(each.life.began for each in members),
        last_seen=max(each.life.last_seen for each in members),
        hosts=sorted({each.life.host for each in members}),
        running=endings.count("running"),
        exited=endings.count("exited"),
        killed=endings.count("killed"),
        not_judged=bystanders,
        deaths=_deaths(members),
        deploy=_deploy(members[0], members) if members[0].leak else None,
    )


def merged_peaks(peaks: Iterable[Peak]) -> list[Peak]:
    """The same work at the same line is one peak, whichever process it rose in."""
    groups: dict[tuple[str | None, str | None], list[Peak]] = {}
    for peak in peaks:
        groups.setdefault((peak.name, peak.app_line), []).append(peak)
    merged = []
    for group in groups.values():
        worst = max(group, key=lambda each: (each.is_fatal, each.rise_bytes))
        dumped = max(group, key=lambda each: (each.dump is not None, each is worst))
        contents = ("kind", "classes", "remedy", "holder", "dump", "dump_rise_bytes")
        times = sorted(time for each in group for time in each.times)
        merged.append(replace(worst, times=times, **{name: getattr(dumped, name) for name in contents}))
    return sorted(merged, key=lambda peak: (not peak.is_fatal, -peak.rise_bytes))


def _deaths(members: Sequence[Member]) -> list[Deaths]:
    leaking = [each for each in members if each.leak]
    killed = sorted((each for each in members if each.is_killed), key=lambda each: each.timeline.last_time)
    own = {member: _cause(member, leaking) for member in killed}
    groups: dict[_Cause, list[tuple[Member, bool]]] = {}
    for member, (cause, is_inferred) in own.items():
        # Kubernetes and systemd end all processes of a container for what one of them did.
        culprits = (own[each][0] for each in killed if own[each][0][1] and _died_together(member, each))
        shared = None if cause[1] else next(culprits, None)
        groups.setdefault(shared or cause, []).append((member, is_inferred or shared is not None))
    deaths = [
        Deaths(*cause, len(group), sum(is_inferred for _, is_inferred in group), _last_of(group, own).life)
        for cause, group in groups.items()
    ]
    return sorted(deaths, key=lambda each: (-each.processes, each.name is None))


def _last_of(group: Sequence[tuple[Member, bool]], own: dict[Member, tuple[_Cause, bool]]) -> Member:
    """The culprit says more than one that died with it."""
    return max(
        (member for member, _ in group), key=lambda each: (bool(own[each][0][1]), each.timeline.last_time)
    )


def _cause(member: Member, leaking: Sequence[Member]) -> tuple[_Cause, bool]:
    """With whether it is inferred from another process."""
    course, is_short = member.course, is_short_of_memory(member.timeline, member.parameters)
    fatal = next((peak for peak in member.diagnosis.peaks if peak.is_fatal), None)
    sibling = member if member.leak else next((each for each in leaking if member.leaks_like(each)), None)
    # It may have been stopped for another reason in the middle of a rise. That could have doubled unseen, though.
    limit, reach = (
        member.life.limit_bytes or 0,
        (member.life.used_bytes or 0) + (fatal.rise_bytes if fatal else 0),
    )
    if fatal and (fatal.name or fatal.app_line) and reach >= member.parameters.near_limit_share * limit:
        return ("peak", fatal.name or fatal.app_line), False
    if is_short is False:
        return ("other", None), False
    if sibling and (is_short or not stays_below(course, course.first_bytes, member.parameters)):
        return ("leak", sibling.leak), sibling is not member
    return ("peak" if fatal else "limit" if is_short else "unknown", None), False


def _died_together(first: Member, second: Member) -> bool:
    pace = first.timeline.origin.pace if first.timeline.origin else 0
    is_close = (
        abs(first.timeline.last_time - second.timeline.last_time) <= first.parameters.missed_paces * pace
    )
    has_one_limit = first.life.limit_bytes is not None and first.life.limit_bytes == second.life.limit_bytes
    return is_close and has_one_limit and first.life.host == second.life.host


def _deploy(leaking: Member, members: Sequence[Member]) -> Deploy | None:
    """Goes back from its release, to the first whose processes would have shown the leak and did not."""
    siblings = sorted(
        (each for each in members if each.timeline.role == leaking.timeline.role and each.release),
        key=lambda each: each.timeline.first_time,
    )
    order = list(dict.fromkeys(each.release for each in siblings))
    if leaking.release not in order:
        return None
    siblings.sort(key=lambda each: order.index(each.release))
    releases = [list(group) for _, group in groupby(siblings, key=lambda each: each.release)]
    onset = releases[at := order.index(leaking.release)][0]
    for group in reversed(releases[:at]):
        able = [each for each in group if would_show(each.course, leaking.course, leaking.parameters)]
        if any(each.leak or each.leaks_like(leaking) for each in able):
            onset = group[0]
        elif able:
            return Deploy(onset.release or "", onset.life.began, group[0].release or "", len(able))
    return None
