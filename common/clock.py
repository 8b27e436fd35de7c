"""Time as an object, so that tests can run ten minutes of a hunt in milliseconds."""

import time
from datetime import UTC, datetime


class Clock:
    """Seconds since 1970. They never go back, whatever happens to the system's clock meanwhile."""

    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()

    def now(self) -> float:
        return self._offset + time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0))


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
