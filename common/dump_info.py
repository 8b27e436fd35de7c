"""What is known about a loaded dump. database/schema.py describes each property of its `Dump` node."""

from collections.abc import Mapping
from typing import Any, Self

import msgspec

from heapgraph.common.memory_figures import MemoryFigures

# Before `has_lost_records` was stored, these warnings were the only sign of it.
_LOST_RECORD_WARNINGS = ("records were skipped", "objects that the file lacks")


class DumpInfo(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    digest: str
    runtime: str
    levels: list[str]
    objects: int
    bytes: int
    reachable_objects: int
    reachable_bytes: int
    used_bytes: int
    references: int
    has_roots: bool
    has_superclasses: bool = False
    has_object_keys: bool = False
    has_gems: bool | None = None  # None if it was loaded before gems were noted
    stable_addresses: bool
    lineage: str | None = None
    named: bool

    traced_objects: int
    traced_since_gc: int | None = None
    min_generation: int | None = None
    max_generation: int | None = None
    sites_doubtful: bool = False

    redacted: bool
    hash_key: str
    partial: bool
    has_lost_records: bool
    repaired_lines: int
    skipped_lines: int
    warnings: list[str]
    path_threshold_bytes: int
    site_threshold_bytes: int
    group_threshold_bytes: int

    pid: int | None = None
    time: str | None = None
    ruby_version: str | None = None
    mode: str | None = None
    at_peak: bool = False
    gc_count: int | None = None
    compact_count: int | None = None
    allocated_objects: int | None = None
    memory: MemoryFigures
    pinning_sites: list[str] = []
    pinning_objects: list[int] = []
    pinning_bytes: list[int] = []
    timeline: str | None = None
    followed: bool = False

    tags: list[str]
    source: str
    modified_at: str | None = None
    loaded_at: str
    loaded_by: str

    @classmethod
    def from_node(cls, properties: Mapping[str, Any]) -> Self:
        """Also migrates the `Dump` node of any released heapgraph."""
        is_damaged = any(words in each for each in properties["warnings"] for words in _LOST_RECORD_WARNINGS)
        memory = MemoryFigures.among(properties).known()
        return msgspec.convert({"has_lost_records": is_damaged, **properties, "memory": memory}, cls)

    @property
    def has_objects(self) -> bool:
        """Whether Neo4j holds its objects, and not only its outline."""
        return "objects" in self.levels

    def replace(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)
