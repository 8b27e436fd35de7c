"""Has the agent read the sizes of a few holders, and record the stacks that add to them."""

import base64
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from heapgraph.capture.agent import AgentProcess
from heapgraph.common.frames import Stack, file_of, is_own, place_of
from heapgraph.common.locator import Locator

Place = tuple[str, int]  # a file and a line
_HINT = "Compare dumps instead: heapgraph capture PID --every 1m"


@dataclass(frozen=True)
class Sample:
    work: int  # the objects that the application has allocated so far
    live_objects: int
    loaded_files: int
    sizes: dict[str, int | None]  # by the key of each suspect; None where measuring failed
    additions: dict[str, int]  # how many stacks have been recorded
    # Stacks after which a holder grew in code that is not watched, innermost frame first.
    leads: dict[str, list[list[Place]]]
    runs: dict[str, int]  # how often the places have run, for a request without holders
    # Only Linux gives these.
    rss_bytes: int | None = None
    peak_rss_bytes: int | None = None
    anonymous_bytes: int | None = None


@dataclass
class TrackRequest:
    """What to track of one suspect."""

    key: str
    holders: list[Locator] = field(default_factory=list)
    counts_threads: bool = False  # instead of holders
    places: list[Place] = field(default_factory=list)  # the methods with these lines are watched
    names: list[Locator] = field(default_factory=list)  # so are methods that mention these names
    # The addresses of classes on which call caches pile up. The stacks that compile calls to them are sampled.
    cached_on: list[str] = field(default_factory=list)
    is_addition: bool = False  # the agent has the holders already, from an earlier request with this key

    @property
    def has_size(self) -> bool:
        """Whether there is a size to read. Without one, the stacks of `places` are sampled whenever they run."""
        return bool(self.holders or self.counts_threads)


class Tracked(NamedTuple):
    """The agent's first answer, by the key of each suspect."""

    sizes: dict[str, int | None]
    # As `file:line`, the code that names a holder and can remove entries. A suspect without `names` is missing.
    removals: dict[str, list[str]]
    evictions: dict[str, list[str]]  # those of the removals that depend on a size or an age
    unwatched: str | None  # why no stacks will come, if probes would have harmed the process


class Additions(NamedTuple):
    stacks: list[Stack]
    fed_by: list[tuple[str | None, int]]  # the requests and jobs that added what stayed, and how much


class Container(NamedTuple):
    address: int
    class_name: str
    size: int  # entries, or the bytes of a string
    bytes: int  # an estimate, of the container alone


def read(process: AgentProcess) -> Sample:
    reply = process.ask("sample", _HINT)
    found = reply.get("samples", {})
    return Sample(
        reply["work"],
        reply["live_objects"],
        reply["loaded_files"],
        reply.get("sizes", {}),
        {key: each["count"] for key, each in found.items()},
        {key: [[*map(tuple, lead)] for lead in each.get("leads", [])] for key, each in found.items()},
        {key: each["runs"] for key, each in found.items() if "runs" in each},
        *(reply.get(name) for name in ("rss_bytes", "peak_rss_bytes", "anonymous_bytes")),
    )


def census(process: AgentProcess) -> list[Container]:
    """The hundred largest arrays, hashes, queues and strings. Nothing is collected first, so some may be garbage."""
    return [Container(*each) for each in process.ask("census", _HINT)["containers"]]


def track(process: AgentProcess, requests: Sequence[TrackRequest]) -> Tracked:
    """Have the agent track these, until `untrack` or the end of the connection."""
    reply = _send(process, "track", (row for request in requests for row in _rows(request)))
    return Tracked(reply["sizes"], reply["removals"], reply["evictions"], reply.get("unwatched"))


def watch_too(process: AgentProcess, places: Mapping[str, Sequence[Place]]) -> None:
    """For suspects that are being tracked, by their keys."""
    _send(process, "track", (("place", key, *place) for key, wanted in places.items() for place in wanted))


def watch_callees(process: AgentProcess, key: str, found: Sequence[Stack], watched: set[Place]) -> bool:
    """The blamed line may only call the application's method that adds, under another name for the holder.

    Watch such methods too, and sample afresh. `watched` remembers what was tried. Returns whether any was new.
    """
    if not found or not is_own(file := file_of(innermost := found[0].frames[0])):
        return False
    line = int(place_of(innermost).rpartition(":")[2])
    if (file, line) in watched:
        return False
    watched.add((file, line))
    defined = _send(process, "callees", [("place", key, file, line)])["places"]
    # Code near the caller comes first, since the agent watches only so many methods.
    callees = sorted(
        {(path, at) for path, at in defined if is_own(path)} - watched, key=lambda each: each[0] != file
    )
    if callees:
        _send(process, "track", [("afresh", key), *(("place", key, *place) for place in callees)])
    return bool(callees)


def stacks(process: AgentProcess) -> dict[str, list[Stack]]:
    return {key: sampled.stacks for key, sampled in additions(process).items()}


def additions(process: AgentProcess) -> dict[str, Additions]:
    return {
        key: Additions([Stack(**each) for each in found["stacks"]], [*map(tuple, found["fed_by"])])
        for key, found in process.ask("stacks", _HINT)["additions"].items()
    }


def untrack(process: AgentProcess) -> None:
    process.ask("untrack", _HINT)


def _rows(request: TrackRequest) -> Iterator[tuple[object, ...]]:
    """As the agent's Tracker reads them."""
    key = request.key
    if request.counts_threads and not request.is_addition:
        yield "threads", key
    for locator in [] if request.is_addition else request.holders:
        yield (
            "holder",
            key,
            f"{locator.address:x}",
            locator.class_name,
            *(word for step in locator.steps for word in step),
        )
    for place in request.places:
        yield "place", key, *place
    if request.cached_on:
        yield "evals", key, *request.cached_on
    elif not request.has_size:
        yield "makes", key
    for locator in request.names:
        yield "name", key, f"{locator.address:x}", locator.class_name, locator.steps[0].name


def _send(process: AgentProcess, command: str, rows: Iterable[tuple[object, ...]]) -> dict[str, Any]:
    """Base64 keeps a request to one word of one line."""
    request = "\x1e".join("\0".join(map(str, row)) for row in rows) or "\x1e"
    return process.ask(f"{command} {base64.b64encode(request.encode()).decode()}", _HINT)
