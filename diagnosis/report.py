"""What `leaks` returns."""

from dataclasses import dataclass, field
from typing import Literal

from heapgraph.common.frames import Stack
from heapgraph.common.rises import Activity
from heapgraph.common.timeline import Ending
from heapgraph.diagnosis.memory_report import MemoryReport
from heapgraph.diagnosis.peak_report import FedBy, Peak, RssSeries
from heapgraph.diagnosis.recording_report import Life, Recording

Verdict = Literal["leak", "none", "unknown"]
Confidence = Literal["high", "medium", "low"]
# Why a suspect has no line that adds to it.
NoLine = Literal[
    "no hunt",
    "no search",
    "no tracking",
    "no time",
    "no holder",
    "not watched",
    "no addition",
    "unseen code",
    "several callers",
    "no profile",
    "few samples",
    "no ruby stack",
]
# `grew` is growth that the evidence cannot settle, as with two dumps. With one dump: large or arriving.
Trend = Literal["steady", "grew", "slowing", "started", "arriving", "large"]  # worst first
Cause = Literal["turnover", "limit", "warm-up", "stopped", "changed hands", "side effect", "slight"]
CALL_CACHES = "call caches"  # the kind of a class on which the VM's own caches pile up


@dataclass(frozen=True)
class Holder:
    address: str | None  # in the last dump; None where the VM itself is the holder
    kind: str  # in plain words: "container", "chain", "thread-local", "finalizer", "sleeping thread", ...
    path: str
    class_name: str
    objects: int | None  # how many of the suspect's objects it holds
    length: int | None
    site: str | None
    probable: bool  # the dump omits this root, so it is inferred
    # With holders at several paths: what emptying only those at this path would free.
    freed_bytes: int | None = None


@dataclass(frozen=True)
class AllocationSite:
    site: str  # file:line
    class_name: str
    gem: str
    objects: int
    new_objects: int


@dataclass(frozen=True)
class Evidence:
    """The figures that decided about one growth. A figure is None where the dumps do not show it."""

    summary: str  # in one line
    unit: Literal["objects", "bytes"]
    steps: list[int]  # the gain in each interval
    pace: float | None  # the latest gain as a share of the one before, for equal work
    share: float  # of the heap's growth in the latest intervals; all shares add up to at most 1
    work: list[int] | None = None  # the objects that the process allocated in each interval
    first_held: int | None = None  # its objects in the first dump
    still_held: int | None = None  # those of them that it holds in the last
    arrived: int | None = None  # in all intervals; objects that came and went between dumps are not seen
    released: int | None = None
    is_survival_exact: bool = False  # without tracing, a new object in an old one's slot may pass for it
    arrival_generations: int | None = None  # in how many GC generations the last interval's objects were made
    generations: int | None = None  # how many that interval had
    limit: str | None = None  # a bound beside the holder, such as "@max_size = 1000"


@dataclass(frozen=True)
class Remedy:
    summary: str  # what to do
    known: str | None  # the name of the catalogue's entry; None if only the kind of holder is known
    why: str
    source: str | None  # a URL
    harmless: bool  # the entry is for a cache that stops by itself


@dataclass(frozen=True)
class Suspect:
    path: str
    class_name: str
    trend: Trend
    grows_by: Literal["number", "size"]
    counts: list[int | None]  # one for each dump; None where it was too small to be recorded
    bytes: list[int | None]  # with all that the objects own; used bytes if they grow in size
    holders: list[Holder]
    via: list[str]  # the classes between the first holder and the suspect's own
    holder_count: int  # more than `holders` lists if there are over a thousand
    sites: list[AllocationSite]  # the user's code first
    samples: list[str]
    fingerprint: str  # the same for the same leak in another run
    next: str  # a command to run
    cypher: str  # the evidence, to paste into Neo4j Browser
    # What clearing all the holders would free, where that is quick to work out. `whatif` always can.
    freed_objects: int | None = None
    freed_bytes: int | None = None
    evidence: Evidence | None = None  # None with one dump
    app_line: str | None = None  # the application's line that adds to the holder, if the evidence shows it
    blocks: list[str] = field(default_factory=list)  # the source files of the blocks that are kept
    stacks: list[Stack] = field(default_factory=list)  # that added to the holder, if `hunt` recorded any
    remedy: Remedy | None = None  # None for what is only large
    bytes_per_hour: int | None = None  # None where times are not known
    signs: list[str] = field(
        default_factory=list
    )  # that choose among the remedies; docs/reference/remedies.md has them
    no_line: NoLine | None = None  # why there is neither `app_line` nor a stack
    fed_by: list[FedBy] = field(default_factory=list)  # whose additions stayed, largest share first


@dataclass(frozen=True)
class SetAside:
    """What grew, but is no suspect."""

    path: str
    reason: str
    cause: Cause
    class_name: str
    counts: list[int | None]
    bytes: list[int | None]
    evidence: Evidence
    remedy: Remedy | None = None  # if it is a known harmless cache


@dataclass(frozen=True)
class Accumulation:
    path: str
    objects: int
    bytes: int


@dataclass(frozen=True)
class Observed:
    seconds: float  # how long the evidence spans
    least_bytes_per_hour: (
        int | None
    )  # the slowest steady leak that it would have shown; None with under two dumps
    interval_seconds: float | None = (
        None  # between a hunt's first two dumps; the later ones lie further apart
    )


@dataclass(frozen=True)
class LeakReport:
    verdict: Verdict
    confidence: Confidence
    reason: str  # the evidence for the verdict
    advice: str  # what would settle the matter
    dumps: list[str]  # oldest first
    heap_objects: list[int]  # reachable, in each dump
    heap_bytes: list[int]
    suspects: list[Suspect]  # worst first
    large_but_steady: list[Accumulation]
    warnings: list[str]
    # `heap_bytes` without spare capacity and VM bookkeeping.
    heap_used_bytes: list[int] = field(default_factory=list)
    set_aside: list[SetAside] = field(default_factory=list)  # largest first
    # With several processes, and from `hunt` and `run`: one answer each, worst first. The rest repeats the first.
    processes: list["ProcessReport"] = field(default_factory=list)
    has_faulty_input: bool = False  # the verdict is `unknown` because dumps are damaged or out of order
    memory: MemoryReport | None = None  # None without the agent's figures
    observed: Observed | None = None  # None for dumps without times
    ending: Ending | None = None  # None without a time line
    proves_nothing: bool = False  # the verdict is `unknown`, and a check must not pass on it
    peaks: list[Peak] = field(default_factory=list)  # a fatal one first, then the largest
    highest_rss_bytes: int | None = None  # while it was watched
    rss: RssSeries | None = None
    activities: list[Activity] = field(default_factory=list)  # those that raised RSS most come first
    recording: Recording | None = None

    @property
    def leading_dumps(self) -> list[str]:
        """Those of the worst process that has any."""
        return self.dumps or next((each.leaks.dumps for each in self.processes if each.leaks.dumps), [])


@dataclass(frozen=True)
class ProcessReport:
    pid: int | None  # None for dumps without a sidecar
    command: str
    files: list[str]
    leaks: LeakReport
    # It was idle or short-lived beside processes that did the work, as a master is, so its verdict does not count.
    is_bystander: bool = False
    peak_files: list[str] = field(default_factory=list)  # the dumps at its peaks
    life: Life | None = None  # in a recording
