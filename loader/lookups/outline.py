"""The rankings that a first question needs, read from the saved outline."""

from heapgraph.common.rows import Row
from heapgraph.loader.lookups.source import TableSource


def top_retainers(dump: TableSource, limit: int) -> list[Row]:
    nodes = sorted(dump.nodes("Retainer"), key=lambda node: (-node["retained_bytes"], node["address"]))
    columns = ("address", "class", "retained_bytes", "retained_objects", "bytes", "path")
    return [{name: node[name] for name in columns} for node in nodes[:limit]]


def top_classes(dump: TableSource, limit: int) -> list[Row]:
    nodes = sorted(dump.nodes("Class"), key=lambda node: (-node["bytes"], node["name"]))
    return [_class_row(node, "objects", "bytes", "retained_bytes") for node in nodes[:limit]]


def gem_costs(dump: TableSource, limit: int) -> list[Row]:
    nodes = sorted(dump.nodes("Gem"), key=lambda node: (-node["bytes"], node["name"]))
    columns = ("objects", "bytes", "code_bytes", "version")
    return [{"gem": node["name"]} | {name: node[name] for name in columns} for node in nodes[:limit]]


def find_class(dump: TableSource, limit: int, **values: str) -> list[Row]:
    wanted = values["class"]

    def order(node: Row) -> tuple[bool, bool, int, str]:
        return (
            node["name"] != wanted,
            not node["name"].endswith(f"::{wanted}"),
            -node["objects"],
            node["name"],
        )

    nodes = sorted(
        (node for node in dump.nodes("Class") if wanted.lower() in node["name"].lower()), key=order
    )
    return [
        _class_row(node, "objects", "bytes", "retained_bytes", "retained_objects") for node in nodes[:limit]
    ]


def _class_row(node: Row, *figures: str) -> Row:
    return {"class": node["name"]} | {name: node[name] for name in figures}
