"""What a user asks of one load."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from heapgraph.common.users import whoami
from heapgraph.loader.store.dump_files import Properties, tag_list

OUTLINE_ONLY, BOTH_LEVELS = ["outline"], ["outline", "objects"]
_REDACTED = "-redacted"


@dataclass(frozen=True)
class Request:
    path: Path | None  # None for standard input
    name: str | None = None
    objects: bool = False
    redact: bool | None = None  # None takes the dump as it was loaded before, else `redact_by_default`
    redact_by_default: bool = False
    allow_truncated: bool = False
    tags: Mapping[str, str] = field(default_factory=dict)
    memory: int | None = None  # a budget in bytes
    member: Path | None = None  # where in an archive `path` was unpacked from

    @property
    def source(self) -> str:
        given = self.member or self.path
        return str(given.absolute()).encode(errors="replace").decode() if given else "-"

    @property
    def modified_at(self) -> str | None:
        if not (self.path and self.path.is_file()):
            return None
        return datetime.fromtimestamp(self.path.stat().st_mtime, UTC).isoformat(timespec="milliseconds")

    @property
    def redacts(self) -> bool:
        return self.redact_by_default if self.redact is None else self.redact

    def digest(self, content_digest: str) -> str:
        return content_digest + _REDACTED if self.redacts else content_digest

    def acceptable_digests(self, content_digest: str) -> list[str]:
        if self.redact is None:
            return [content_digest, content_digest + _REDACTED]
        return [self.digest(content_digest)]

    def properties(self) -> Properties:
        return {
            "levels": BOTH_LEVELS if self.objects else OUTLINE_ONLY,
            "redacted": self.redacts,
            "tags": tag_list(self.tags),
            "source": self.source,
            "modified_at": self.modified_at,
            "loaded_at": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "loaded_by": whoami(),
        }
