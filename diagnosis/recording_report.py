"""What an answer says of a recording as a whole."""

from dataclasses import dataclass
from typing import Literal

from heapgraph.common.timeline import Ending

# `limit`: memory ran short, and no peak or leak explains that. `other`: memory was not short when it was last seen.
DeathCause = Literal["peak", "leak", "limit", "other", "unknown"]


@dataclass(frozen=True)
class Life:
    """One recorded process, from its start to the last that was heard of it."""

    folder: str
    pid: int | None
    host: str
    release: str | None
    began: str  # in ISO 8601
    last_seen: str
    seconds: float
    ending: Ending
    rss_bytes: int | None  # when it was last seen
    limit_bytes: int | None
    used_bytes: int | None  # of that limit, by all that it covers


@dataclass(frozen=True)
class Deaths:
    """The processes that one cause killed."""

    cause: DeathCause
    name: str | None  # the request, job or line of a peak, or the holder of a leak
    processes: int
    inferred: int  # of those: they only grew like a process that leaks, or died together with one
    last: Life


@dataclass(frozen=True)
class Deploy:
    """The release with which the leading leak began."""

    release: str
    time: str  # when its first process began
    earlier_release: str
    earlier_processes: int  # of that release, which worked long enough to show the leak, and did not grow


@dataclass(frozen=True)
class Recording:
    began: str
    last_seen: str
    hosts: list[str]
    running: int
    exited: int
    killed: int
    not_judged: int  # of all these: idle, short-lived, or like a process that was judged
    deaths: list[Deaths]  # most processes first
    deploy: Deploy | None
