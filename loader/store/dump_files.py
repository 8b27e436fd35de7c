"""A dump as the loader handles it: the properties of its `Dump` node, and its tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Properties = dict[str, Any]

_STORE_BYTES_PER_OBJECT = 500
_STORE_BYTES_PER_REFERENCE = 80
_STORE_BYTES_PER_OUTLINE_BYTE = 4


@dataclass(frozen=True)
class DumpFiles:
    properties: Properties
    folder: Path  # its tables

    @property
    def name(self) -> str:
        return str(self.properties["name"])

    @property
    def digest(self) -> str:
        return str(self.properties["digest"])

    @property
    def objects(self) -> int:
        return int(self.properties["objects"]) if "objects" in self.properties["levels"] else 0

    @property
    def store_bytes(self) -> int:
        """A generous estimate of the space that it takes in Neo4j, with indexes."""
        outline = self.folder / "outline.json"
        outline_bytes = _STORE_BYTES_PER_OUTLINE_BYTE * outline.stat().st_size if outline.exists() else 0
        references = int(self.properties["references"]) if self.objects else 0
        return (
            outline_bytes + _STORE_BYTES_PER_OBJECT * self.objects + _STORE_BYTES_PER_REFERENCE * references
        )


def tag_list(tags: Mapping[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in sorted(tags.items())]
