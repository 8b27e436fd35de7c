"""Files that only their owner can read, because dumps and whatever quotes them hold secrets."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal


def open_private(path: Path, mode: Literal["wb", "ab", "xb"] = "wb") -> IO[bytes]:
    """A file that exists already keeps its permissions."""
    return open(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new private file, which becomes `path` in one step if the block succeeds, and is deleted if not."""
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        with open_private(temporary, "xb") as file:
            yield file
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_private(path: Path, content: bytes | memoryview) -> None:
    with replacing(path) as file:
        file.write(content)
