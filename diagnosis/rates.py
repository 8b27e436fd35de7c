"""What the times and the stacks add to an answer: growth per hour, the slowest leak that would show, the line."""

from collections.abc import Sequence
from dataclasses import replace

from heapgraph.common.frames import Stack, app_line, own_line
from heapgraph.common.timeline import RECORDING
from heapgraph.diagnosis.evidence import ProcessEvidence
from heapgraph.diagnosis.growth.candidates import Candidate
from heapgraph.diagnosis.growth.observations import Observations
from heapgraph.diagnosis.parameters import Parameters
from heapgraph.diagnosis.peak_report import FedBy
from heapgraph.diagnosis.report import NoLine, Observed, Suspect

HOUR = 3600


def observed(evidence: ProcessEvidence, parameters: Parameters) -> Observed | None:
    """A steady leak shows if it passes the noise of the heap, or of the ledger, in each interval that is compared."""
    seen, seconds = evidence.heap, evidence.seconds
    if seconds is None:
        return None
    if not (times := seen.times) or len(times) < 2:
        return Observed(round(seconds, 1), None)
    last = seen.dumps[-1]
    noise = max(parameters.heap_share * last.used_bytes, last.threshold_bytes)
    if evidence.memory:
        noise = max(noise, parameters.ledger_noise(evidence.memory.figures[0].rss_bytes or 0))
    interval = (times[-1] - times[seen.recent]) / seen.span
    taken = evidence.timeline.dumps[:2] if evidence.timeline.source == "hunt" else []
    return Observed(
        round(seconds, 1),
        round(noise / interval * HOUR) if interval > 0 else None,
        round(taken[1].time - taken[0].time, 1) if taken[1:] else None,
    )


def with_rate(suspect: Suspect, seen: Observations) -> Suspect:
    """Over all dumps for steady growth, and otherwise over the latest intervals."""
    times = seen.times
    since = 0 if suspect.trend == "steady" else max(seen.recent, 0)
    if not times or times[-1] <= times[since]:
        return suspect
    gained = (suspect.bytes[-1] or 0) - (suspect.bytes[since] or 0)
    if gained <= 0:  # it has paused
        since, gained = 0, (suspect.bytes[-1] or 0) - (suspect.bytes[0] or 0)
    return replace(suspect, bytes_per_hour=round(gained / (times[-1] - times[since]) * HOUR))


def with_stacks(suspect: Suspect, evidence: ProcessEvidence, candidate: Candidate) -> Suspect:
    tracks = [each.track for each in candidate.findings if each.track]
    track = evidence.timeline.tracks.get(suspect.fingerprint) or next(iter(tracks), None)
    stacks = track.stacks if track else []
    line = app_line(stacks) or suspect.app_line
    feeders = track.fed_by if track and stacks else []
    sampled = sum(objects for _, objects in feeders)
    fed_by = [FedBy(name, round(objects / sampled, 2)) for name, objects in feeders if name and objects]
    no_line: NoLine | None = None
    if line or stacks or not suspect.evidence:
        pass
    elif evidence.timeline.source == RECORDING and not (track and track.key):
        no_line = "no search"
    elif not evidence.timeline.is_watched:
        no_line = "no hunt"
    elif evidence.timeline.has_notice("no tracking"):
        no_line = "no tracking"
    elif not track:
        no_line = "no time" if _began_after_tracking(evidence) else "no holder"
    elif not track.is_probed:
        no_line = "not watched"
    elif len(track.sizes) > 1 and max(track.sizes) <= track.sizes[0]:
        no_line = "no addition"
    else:
        no_line = "unseen code" if len(track.sizes) > 1 else "several callers"
    return replace(suspect, stacks=stacks, app_line=line, no_line=no_line, fed_by=fed_by)


def are_survivors(stacks: Sequence[Stack], kept: float, runs: int) -> bool:
    """Whether stacks that were sampled at a line, which ran `runs` times and left `kept` objects, tell of those.

    They do if all other callers together, and a caller that the sample missed, could not have made half of them.
    """
    sampled, line = sum(stack.objects for stack in stacks), app_line(stacks)
    others = sum(stack.objects for stack in stacks if own_line(stack) != line) + 1
    return sampled > 0 and 2 * others / sampled < min(kept / max(runs, 1), 1)


def _began_after_tracking(evidence: ProcessEvidence) -> bool:
    """Whether the hunt ended with the dump that showed the suspect."""
    timeline = evidence.timeline
    return not timeline.dumps or sum(each.time > timeline.dumps[-1].time for each in timeline.readings) < 2
