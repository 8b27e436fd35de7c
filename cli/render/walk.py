"""A walk as text and as rows, and the words that its picture shares with them."""

from collections import defaultdict
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from heapgraph import Walk
from heapgraph.api.walk import WalkEdge, WalkNode
from heapgraph.cli.render.layout import fields, line, under
from heapgraph.cli.render.words import counted, hidden, plural, quoted, sample_address, size
from heapgraph.common.notation import ARROW, of_length
from heapgraph.common.rows import Rows

_MAX_INDENTS = 16
_MAX_STEPS = 2  # on one edge; more become a count


def walk_text(walk: Walk) -> RenderableType:
    nodes = {node.id: node for node in walk.nodes}
    holding: dict[str, list[WalkEdge]] = defaultdict(list)
    for edge in walk.edges:
        holding[edge.target].append(edge)
    parts: list[RenderableType] = [line((walk_title(walk), "bold"))]
    shown = {node.id for node in walk.nodes if node.is_start}
    for start in (node for node in walk.nodes if node.is_start):
        parts += [Text(), line(*_node_parts(start))]
        stack = [(edge, 1) for edge in reversed(holding[start.id])]
        while stack:
            edge, depth = stack.pop()
            how = "".join(f"  {words}" for words in edge_words(edge))
            indent = "  " * min(depth, _MAX_INDENTS)
            again = "  (listed elsewhere)" if edge.source in shown else ""
            parts.append(
                line(f"{indent}← ", *_node_parts(nodes[edge.source]), (how, "green"), (again, "dim"))
            )
            if not again:
                shown.add(edge.source)
                stack += [(above, depth + 1) for above in reversed(holding[edge.source])]
    if not walk.nodes:
        parts.append(line("There is nothing to start from."))
    notes = under("Left out", map(line, walk.left_out))
    return Group(*parts, *([Text(), fields(notes, indent=0)] if notes else []))


def walk_rows(walk: Walk) -> Rows:
    """One row for each edge, and one for each node that nothing in the walk holds."""
    nodes = {node.id: node for node in walk.nodes}
    columns = ["address", "label", "count", "retained_bytes", "holder", "holder_label", "via", "hidden"]
    values: list[tuple[object, ...]] = []
    for node in walk.nodes:
        edges = [edge for edge in walk.edges if edge.target == node.id]
        holders = [(edge.source, nodes[edge.source].label, edge.via, edge.hidden) for edge in edges]
        own = node.id, node.label, node.count, node.retained_bytes
        values += [(*own, *each) for each in holders] or [own]
    return Rows([dict(zip(columns, row, strict=False)) for row in values], columns)


def walk_title(walk: Walk) -> str:
    return f"What holds {walk.start}{' (an estimate)' if walk.estimate else ''}, in {walk.dump}"


def node_name(node: WalkNode) -> str:
    return ("at least " if node.at_least and node.count > 1 else "") + counted(node.count, node.label)


def node_address(node: WalkNode) -> str:
    return sample_address(node.address, node.count)


def node_remarks(node: WalkNode) -> Iterator[str]:
    yield (
        f"{'at least ' if node.nested else ''}{size(node.retained_bytes)} retained"
        if node.reachable
        else "unreachable"
    )
    if node.unlisted_referrers:
        yield f"+{plural(node.unlisted_referrers, 'referrer')} not shown"


def edge_words(edge: WalkEdge) -> list[str]:
    steps = [counted(step["count"], step["class"]) + of_length(step["length"]) for step in edge.through]
    named = steps[-_MAX_STEPS:]
    rest = edge.hidden - len(named)
    through = ARROW.join(filter(None, [hidden(rest), *named]))
    return [words for words in (edge.via, through, "cache or stack scan" if edge.fallback else "") if words]


def _node_parts(node: WalkNode) -> list[tuple[str, str]]:
    parts = [
        (quoted(node.detail, 40) if node.detail else "", ""),
        (node_address(node), "cyan"),
        (", ".join(node_remarks(node)), "dim"),
    ]
    return [(node_name(node), "bold"), *((f"  {words}", style) for words, style in parts if words)]
