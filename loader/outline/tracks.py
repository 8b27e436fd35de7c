"""The nodes for the sizes and stacks that `hunt` recorded, and the reading of a `.followed` file."""

from dataclasses import replace
from pathlib import Path

from heapgraph.common import followed
from heapgraph.common.private_files import write_private
from heapgraph.loader.heap.tables import HeapTables
from heapgraph.loader.outline.elements import Nodes

_KEPT_AS = "followed.json"


def keep_followed(path: Path, tables: HeapTables) -> None:
    """Copy the record to the tables, or warn."""
    catalog = tables.catalog
    try:
        followed.decode(content := path.read_bytes(), catalog.process.get("time"))
    except ValueError as error:
        warning = (
            f"Its {path.suffix} file {error}, so the sizes and stacks that `hunt` recorded were ignored."
        )
        tables.finish(replace(catalog, warnings=[*catalog.warnings, warning]))
    else:
        write_private(tables.folder / _KEPT_AS, content)


def followed_nodes(tables: HeapTables) -> list[Nodes]:
    if not (path := tables.folder / _KEPT_AS).exists():
        return []
    return track_nodes(followed.decode(path.read_bytes(), tables.catalog.process.get("time")))


def track_nodes(records: list[followed.SizeSeries]) -> list[Nodes]:
    series = ("fingerprint", "is_whole", "seconds", "work", "sizes")
    stacks = [(record.fingerprint, stack) for record in records for stack in record.stacks]
    return [
        Nodes(
            "Followed",
            {name: [getattr(record, name) for record in records if record.sizes] for name in series},
        ),
        Nodes(
            "Stack",
            {
                "fingerprint": [fingerprint for fingerprint, _ in stacks],
                "objects": [stack.objects for _, stack in stacks],
                "frames": [stack.frames for _, stack in stacks],
            },
        ),
    ]
