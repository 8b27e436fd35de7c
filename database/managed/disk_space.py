"""Free space on the store's disk. Neo4j stops serving, and may tear its files, if a write finds none."""

import re
import shutil
from pathlib import Path

from heapgraph.common.errors import DatabaseError

_MB = 1_000_000
# Enough for Neo4j to start, or to log one of heapgraph's transactions.
MIN_BYTES = 20 * _MB
# What a load leaves free: space for the pages and logs that Neo4j has yet to write, and for a `drop`.
RESERVE_BYTES = 100 * _MB
_HINT = "Free some space there and run the command again, or set HEAPGRAPH_HOME to a folder on another disk."


class DiskFullError(DatabaseError):
    """The store's disk has no space for what was asked."""


def has_space(folder: Path, needed: int) -> bool:
    return shutil.disk_usage(folder).free >= needed


def require_space(folder: Path, needed: int) -> None:
    if not has_space(folder, needed):
        raise DiskFullError(
            f"There is not enough space on the disk of {folder}: {shutil.disk_usage(folder).free // _MB:,} MB "
            f"are free, and this needs about {needed // _MB:,} MB. Loaded dumps are kept.",
            _HINT,
        )


def refuse_if_full(folder: Path, cause: str) -> None:
    """`cause` is why Neo4j failed, in its own words."""
    if re.search("No space left|quota exceeded", cause):
        raise DiskFullError(
            f"The disk of {folder} ran out of space under Neo4j. Loaded dumps are kept.", _HINT
        )
