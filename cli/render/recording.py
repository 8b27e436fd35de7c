"""A recording's deaths and processes, in the words that the terminal and the report share."""

from dataclasses import replace
from datetime import datetime

from heapgraph import LeakReport
from heapgraph.cli.render.words import plural, short_site, size
from heapgraph.common.sizes import duration
from heapgraph.diagnosis.recording_report import Deaths, Life, Recording
from heapgraph.diagnosis.report import ProcessReport

_UNNAMED = {
    "peak": "by a peak that no request or line stands out in",
    "limit": "when memory ran short, with no peak or leak that explains it",
    "other": "with memory to spare when last seen, so by one sudden allocation or for another reason",
    "unknown": "for no reason that the recording shows",
}


def killed_words(recording: Recording) -> str:
    """What follows KILLED."""
    if recording.killed == 1:
        [deaths] = recording.deaths
        return f"{_death_words(deaths.last)}, {_cause_words(deaths)}."
    total = recording.killed + recording.running + recording.exited
    return f"{recording.killed:,} of {total:,} processes in {duration(_seconds(recording))}."


def death_rows(recording: Recording) -> list[tuple[str, str]]:
    """A row for each cause, where several processes were killed."""
    rows = []
    for deaths in recording.deaths if recording.killed > 1 else []:
        inferred = f" ({deaths.inferred:,} inferred from the others)" if deaths.inferred else ""
        which = "the last" if deaths.processes > 1 else "that was"
        rows.append(
            (
                f"{deaths.processes:,}",
                f"{_cause_words(deaths)}{inferred}; {which} {_death_words(deaths.last)}",
            )
        )
    return rows


def recording_rows(report: LeakReport) -> list[tuple[str, str]]:
    if not (recording := report.recording):
        return []
    rows = []
    if deploy := recording.deploy:
        earlier = f"{_processes(deploy.earlier_processes)} of release {deploy.earlier_release} did not grow"
        rows.append(
            (
                "Deploy",
                f"It began with release {deploy.release}, first seen {_moment(deploy.time)}. Before that, {earlier}.",
            )
        )
    states = {"running": recording.running, "exited": recording.exited, "killed": recording.killed}
    counts = ", ".join(f"{count:,} {state}" for state, count in states.items() if count)
    span = f"{duration(_seconds(recording))} on {plural(len(recording.hosts), 'host')}"
    rows.append(("Recording", f"{span}, until {_moment(recording.last_seen).removeprefix('at ')}: {counts}"))
    if covered := recording.not_judged:
        rows.append(("", f"{_processes(covered)} not judged: idle, short-lived, or like one that was"))
    return rows


def life_words(process: ProcessReport) -> str:
    if not (life := process.life):
        return ""
    release = f", release {life.release}" if life.release else ""
    return f" on {life.host}{release}, {life.ending} after {duration(life.seconds)}"


def as_shown(report: LeakReport) -> LeakReport:
    """Of a recording's processes: the worst, with the peaks of all, and others that add something."""
    if not report.recording:
        return report
    shown: dict[object, ProcessReport] = {}
    for process in report.processes:
        leaks = process.leaks
        news = leaks.suspects[0].fingerprint if leaks.suspects else (process.command, leaks.verdict)
        is_counted_only = leaks.ending == "killed" and not leaks.suspects
        if not shown or not (process.is_bystander or is_counted_only):
            shown.setdefault(news, process)
    processes = [
        replace(each, leaks=replace(each.leaks, peaks=[] if at else report.peaks))
        for at, each in enumerate(shown.values())
    ]
    return replace(report, processes=processes)


def _cause_words(deaths: Deaths) -> str:
    if not deaths.name:
        return _UNNAMED[deaths.cause]
    return f"by the {deaths.cause} in {short_site(deaths.name)}"


def _death_words(life: Life) -> str:
    """Such as "at 04:02 UTC on 31 Dec, at 1.0 GB of 1.1 GB"."""
    if not life.rss_bytes:
        return _moment(life.last_seen)
    memory = size(life.rss_bytes)
    if life.limit_bytes and life.used_bytes:
        is_shared = 3 * life.rss_bytes < 2 * life.used_bytes
        used = f", with {size(life.used_bytes)} in use" if is_shared else ""
        memory += f"{used} of {size(life.limit_bytes)}"
    return f"{_moment(life.last_seen)}, at {memory}"


def _moment(time: str) -> str:
    local = datetime.fromisoformat(time).astimezone()
    return f"at {local:%H:%M %Z} on {local.day} {local:%b}"


def _seconds(recording: Recording) -> float:
    return (
        datetime.fromisoformat(recording.last_seen) - datetime.fromisoformat(recording.began)
    ).total_seconds()


def _processes(count: int) -> str:
    return "1 process" if count == 1 else f"{count:,} processes"
