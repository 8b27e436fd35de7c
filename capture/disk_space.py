"""How much a dump may write. The application often logs to the same disk, and dies if that is full."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from heapgraph.capture.live import DumpDeclinedError
from heapgraph.common.sizes import size

# agent/lib/heapgraph/dump/disk_space.rb leaves as much, for the dumps that a process takes itself.
_RESERVE_SHARE = 0.1
_MAX_RESERVE_BYTES = 1 << 30
_HINT = "Free some space there, or put the dumps on another disk."


@dataclass(frozen=True)
class DiskBudget:
    """What one dump of the process `pid` may take of a disk."""

    pid: int
    place: str
    total_bytes: int
    free_bytes: int
    hint: str = _HINT

    @property
    def reserve_bytes(self) -> int:
        return min(round(self.total_bytes * _RESERVE_SHARE), _MAX_RESERVE_BYTES)

    @property
    def max_bytes(self) -> int:
        return max(self.free_bytes - self.reserve_bytes, 0)

    def check(self, needed_bytes: int) -> None:
        """Decline unless an estimate fits."""
        if needed_bytes > self.max_bytes:
            raise self.declined(f"about {size(needed_bytes)}")

    def exceeded(self) -> DumpDeclinedError:
        return self.declined(f"more than {size(self.max_bytes)}")

    def declined(self, amount: str) -> DumpDeclinedError:
        return DumpDeclinedError(
            f"Process {self.pid} was not dumped: that takes {amount} of the disk of {self.place}, which has "
            f"{size(self.free_bytes)} free, and {size(self.reserve_bytes)} must stay free for other programs.",
            self.hint,
        )


def budget(pid: int, folder: Path, estimated_bytes: int = 0) -> DiskBudget:
    """Raises DumpDeclinedError unless the estimate fits. The folder need not exist yet."""
    existing = next(each for each in (folder.absolute(), *folder.absolute().parents) if os.path.exists(each))  # noqa: PTH110 (Path.exists raises for a folder that is closed to us)
    total, _, free = shutil.disk_usage(existing)
    granted = DiskBudget(pid, str(folder), total, free)
    granted.check(estimated_bytes)
    return granted
