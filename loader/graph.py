"""Nodes and relationships as columns, ready for any writer."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Columns = Mapping[str, Sequence[Any]]  # by property; None leaves the property out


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


class Graph(NamedTuple):
    nodes: list[Nodes]
    relationships: list[Relationships]
