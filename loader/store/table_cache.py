"""What a user keeps on disk beside the database: parsed tables, and which files have been seen."""

import hashlib
import secrets
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from heapgraph.common import folders
from heapgraph.common.errors import DumpError
from heapgraph.common.followed import followed_of
from heapgraph.common.locks import is_locked, locked
from heapgraph.common.private_files import write_private
from heapgraph.common.sidecars import sidecar_of


class TableCache:
    @cached_property
    def _home(self) -> Path:
        return folders.private(folders.home())

    def _folder(self, *parts: str) -> Path:
        folder = self._home
        for part in parts:
            folder = folders.private(folder / part)
        return folder

    @cached_property
    def key(self) -> bytes:
        """Keys the value hashes of redacted dumps. It never leaves this home."""
        path = self._home / "redaction.key"
        with locked(self._home / "redaction.lock"):
            if not path.exists() or not path.stat().st_size:
                write_private(path, secrets.token_bytes(32))
            return path.read_bytes()

    @cached_property
    def identity(self) -> str:
        return hashlib.sha256(self.key).hexdigest()[:16]

    def tables(self, store: str, digest: str) -> Path:
        return self._folder("tables", store) / digest

    def all_tables(self, store: str) -> list[Path]:
        return [path for path in self._folder("tables", store).iterdir() if path.is_dir()]

    def has_tables(self, content_digest: str) -> bool:
        """In any store, redacted or not."""
        return any(self._folder("tables").glob(f"*/{content_digest}*"))

    def known_digest(self, stamp: str) -> str | None:
        with suppress(FileNotFoundError):
            return (self._folder("files") / stamp).read_text()
        return None

    def remember_digest(self, stamp: str, digest: str) -> None:
        write_private(self._folder("files") / stamp, digest.encode())

    def last_loaded(self, store: str) -> str | None:
        with suppress(FileNotFoundError):
            return (self._folder("tables", store) / "last").read_text("utf-8")
        return None

    def remember_last(self, store: str, name: str) -> None:
        # Only a convenience, so a full disk must not keep a loaded dump from answering.
        with suppress(OSError):
            write_private(self._folder("tables", store) / "last", name.encode())

    def forget_last(self, store: str) -> None:
        (self._folder("tables", store) / "last").unlink(missing_ok=True)

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """A folder for one job. If the process is killed, the next job removes it."""
        work = self._folder("work")
        with ExitStack() as job:
            with locked(self._home / "work.lock"):
                for other in work.iterdir():
                    if not is_locked(other / "lock"):
                        shutil.rmtree(other, ignore_errors=True)
                folder = self._folder("work", uuid.uuid4().hex)
                job.enter_context(locked(folder / "lock"))
            job.callback(shutil.rmtree, folder, ignore_errors=True)
            yield folder

    def writer(self, workspace: Path) -> str:
        """How a job signs its leases in the database."""
        return f"{self.identity}:{workspace.name}"

    def is_alive(self, writer: str) -> bool | None:
        """None for a job of another home, of which only its heartbeat can tell."""
        identity, _, job = writer.partition(":")
        return is_locked(self._folder("work") / job / "lock") if identity == self.identity else None


def file_stamp(path: Path) -> str | None:
    """Changes whenever the file or its sidecar may have. None for a pipe."""
    if not path.is_file():
        return None
    stats = [file.stat() for file in (path, sidecar_of(path), followed_of(path)) if file]
    stamps = [(stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()[:32]


@contextmanager
def file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DumpError(
            f"Cannot write heapgraph's files: {error}. Dumps that were loaded before are whole.",
            "Free some space, for example with `heapgraph drop`, or set HEAPGRAPH_HOME to another folder.",
        ) from None
