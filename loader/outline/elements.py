"""Nodes and relationships as columns, ready for any writer."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from heapgraph.common.private_files import write_private

Columns = Mapping[str, Sequence[Any]]  # by property; None leaves the property out
_TIMELINE_FILE = "timeline-nodes.json"


class Nodes(NamedTuple):
    label: str
    columns: Columns


class Relationships(NamedTuple):
    type: str
    start_label: str
    starts: Sequence[int]  # positions among the nodes of that label
    end_label: str
    ends: Sequence[int]
    columns: Columns


class Outline(NamedTuple):
    nodes: list[Nodes]
    relationships: list[Relationships]


def save_outline(outline: Outline, folder: Path) -> None:
    """Keep it with the tables, for when the store is built anew."""
    write_private(folder / "outline.json", json.dumps(outline, default=list).encode())


def save_timeline_nodes(nodes: list[Nodes], folder: Path) -> None:
    """Apart from the outline, since they are added after it and may be replaced."""
    write_private(folder / _TIMELINE_FILE, json.dumps(nodes).encode())


def open_outline(folder: Path) -> Outline:
    nodes, relationships = json.loads((folder / "outline.json").read_bytes())
    if (folder / _TIMELINE_FILE).exists():
        by_label = {each[0]: each for each in [*nodes, *json.loads((folder / _TIMELINE_FILE).read_bytes())]}
        nodes = by_label.values()
    return Outline([Nodes(*each) for each in nodes], [Relationships(*each) for each in relationships])
