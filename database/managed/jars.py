"""The pinned jars: their list, and their download into the user's cache."""

import hashlib
import os
import shutil
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from heapgraph.common import folders
from heapgraph.common.errors import DatabaseError
from heapgraph.common.locks import locked
from heapgraph.common.progress import Advance, Progress

if TYPE_CHECKING:
    import requests
from heapgraph.database.managed import disk_space

PINNED = Path(__file__).with_name("jars.txt")
# A jar whose checksum matched gets this modification time. A write changes the time, so starts need not hash.
_VERIFIED = 1_000_000_000
_CONNECTIONS = 8
_ATTEMPTS = 3


@dataclass(frozen=True)
class Jar:
    coordinates: str
    sha256: str
    size: int

    @property
    def name(self) -> str:
        return "-".join(self.coordinates.split(":")[1:]) + ".jar"

    def url(self, mirror: str | None) -> str:
        """Where to download it: from `mirror`, or else from Maven Central."""
        from packageurl import PackageURL
        from packageurl.contrib.purl2url import get_download_url

        group, artifact, version, *classifier = self.coordinates.split(":")
        qualifiers = {"classifier": "".join(classifier), "repository_url": (mirror or "").rstrip("/")}
        return str(get_download_url(PackageURL("maven", group, artifact, version, qualifiers).to_string()))


class Distribution:
    """One version of Neo4j, as a list written by scripts/pin_neo4j.py gives it."""

    def __init__(self, listing: Path = PINNED) -> None:
        rows = (line.split() for line in listing.read_text().splitlines() if not line.startswith("#"))
        self.jars = [Jar(coordinates, sha256, int(size)) for coordinates, sha256, size in rows]
        self.version = next(
            jar.coordinates.split(":")[2]
            for jar in self.jars
            if jar.coordinates.startswith("org.neo4j:neo4j:")
        )
        self.folder = folders.cache() / f"neo4j-{self.version}"
        # Jetty cannot serve Browser from a jar whose path is not ASCII, so there the jar is unpacked.
        browser = next((jar for jar in self.jars if jar.name.startswith("neo4j-browser-")), None)
        self._unpacked_browser = None if str(self.folder.resolve()).isascii() else browser

    def path(self, jar: Jar) -> Path:
        # Two groups may publish the same file name.
        return self.folder / f"{jar.sha256[:8]}-{jar.name}"

    @property
    def class_path(self) -> str:
        return os.pathsep.join(str(self.path(jar)) for jar in self.jars if jar != self._unpacked_browser)

    @property
    def serving_class_path(self) -> str:
        """With the unpacked Browser, if any. It comes last, or Java would ignore the AOT cache."""
        browser = [str(self.path(self._unpacked_browser).with_suffix(""))] if self._unpacked_browser else []
        return os.pathsep.join([self.class_path, *browser])

    def install(self, progress: Progress) -> None:
        """Download every jar that is missing or has changed."""
        if all(map(self._is_marked, self.jars)) and not self._unpacked_browser:
            return
        with locked(folders.private(self.folder)):
            wanted = [jar for jar in self.jars if not (self._is_marked(jar) or self._verify(jar))]
            if wanted:
                total = sum(jar.size for jar in wanted)
                disk_space.require_space(self.folder, total + disk_space.RESERVE_BYTES)
                with progress.step(f"Downloading Neo4j {self.version}", total, "bytes") as advance:
                    self._download(wanted, advance)
            if self._unpacked_browser:
                _unpack(self.path(self._unpacked_browser))

    def discard_damaged(self) -> bool:
        """Hash every jar again, delete those that differ, and say whether any did."""
        damaged = [jar for jar in self.jars if not self._verify(jar)]
        for jar in damaged:
            self.path(jar).unlink(missing_ok=True)
        return bool(damaged)

    def _is_marked(self, jar: Jar) -> bool:
        try:
            status = self.path(jar).stat()
        except FileNotFoundError:
            return False
        return (status.st_size, status.st_mtime) == (jar.size, _VERIFIED)

    def _verify(self, jar: Jar) -> bool:
        return self.path(jar).exists() and _mark_if_intact(self.path(jar), jar)

    def _download(self, jars: Sequence[Jar], advance: Advance) -> None:
        import requests

        abandoned = threading.Event()
        with requests.Session() as session, ThreadPoolExecutor(_CONNECTIONS) as pool:
            try:
                largest_first = sorted(jars, key=lambda jar: -jar.size)
                jobs = [pool.submit(self._fetch, jar, session, advance, abandoned) for jar in largest_first]
                for job in as_completed(jobs):
                    job.result()
            finally:
                abandoned.set()

    def _fetch(
        self,
        jar: Jar,
        session: "requests.Session",
        advance: Advance,
        abandoned: threading.Event,
    ) -> None:
        import requests

        partial = self.path(jar).with_suffix(".part")
        reported = 0
        for attempt in range(_ATTEMPTS):
            if abandoned.wait(attempt):
                return
            try:
                address = jar.url(os.environ.get("HEAPGRAPH_MAVEN_MIRROR"))
                with session.get(address, stream=True, timeout=30) as response, partial.open("wb") as file:
                    status = response.status_code
                    response.raise_for_status()
                    for chunk in response.iter_content(1 << 18):
                        if abandoned.is_set():
                            return
                        file.write(chunk)
                        advance(max(file.tell() - reported, 0))
                        reported = max(file.tell(), reported)
            # The text of these errors holds the address, and a mirror's address may hold a password.
            except requests.HTTPError:
                cause = f"the repository answered with status {status}"
            except requests.RequestException as error:
                cause = f"the repository cannot be reached ({type(error).__name__})"
            else:
                if _mark_if_intact(partial, jar):
                    partial.replace(self.path(jar))
                    return
                cause = "its SHA-256 checksum is not the pinned one"
            partial.unlink(missing_ok=True)
        raise DatabaseError(
            f"Cannot download {jar.name}, a part of Neo4j: {cause}. The finished parts are kept.",
            "Check the network and retry. HEAPGRAPH_MAVEN_MIRROR names a mirror of Maven Central; "
            "--uri uses a Neo4j of your own.",
        )


def _unpack(jar: Path) -> None:
    if not jar.with_suffix("").exists():
        temporary = jar.with_suffix(".unpacking")
        shutil.unpack_archive(jar, temporary, "zip")
        temporary.rename(jar.with_suffix(""))


def _mark_if_intact(path: Path, jar: Jar) -> bool:
    with path.open("rb") as file:
        intact = hashlib.file_digest(file, "sha256").hexdigest() == jar.sha256
    if intact:
        os.utime(path, (_VERIFIED, _VERIFIED))
    return intact
