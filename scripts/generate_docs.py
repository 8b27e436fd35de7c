"""Rewrites the reference parts of the docs from the query headers, the schema, the remedies and the command line.

Each page is written by hand down to its marker line; what follows it is replaced.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import typer

from heapgraph.cli.main import app
from heapgraph.database import schema
from heapgraph.diagnosis.remedies import catalog as remedies
from heapgraph.queries import catalog
from heapgraph.queries.parameters import Parameter, literal

DOCS = Path(__file__).resolve().parents[1] / "docs" / "reference"
MARKER = "<!-- scripts/generate_docs.py writes everything below this line. -->"
_DATABASE_PANEL = "Database and loading"


def pages() -> dict[Path, str]:
    references = {
        "queries.md": _queries(),
        "graph-model.md": _model(),
        "commands.md": _commands(),
        "remedies.md": _remedies(),
    }
    return {
        DOCS / name: "\n\n".join([(DOCS / name).read_text("utf-8").partition(MARKER)[0] + MARKER, *blocks])
        + "\n"
        for name, blocks in references.items()
    }


def _table(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cell.replace('|', '&#124;') for cell in line)} |" for line in lines)


def _queries() -> Iterator[str]:
    library = [query for query in catalog.all_queries(print) if query.topic != "yours"]
    for topic, queries in groupby(library, lambda query: query.topic):
        yield f"## {topic.capitalize()}"
        for query in queries:
            yield f"### {query.name}"
            yield " ".join((query.question, *query.caveats))
            yield "\n".join(
                [
                    *map(_parameter, query.parameters),
                    f"- Returns {', '.join(f'`{column}`' for column in query.returns)}.",
                    f"- Needs {', '.join(sorted(query.needs))}.",
                ]
            )


def _parameter(parameter: Parameter) -> str:
    default = "optional" if parameter.default is None else f"default `{literal(parameter.default)}`"
    kind = parameter.type if parameter.required else f"{parameter.type}, {default}"
    return f"- `{parameter.name}` ({kind}): {parameter.description}"


def _model() -> Iterator[str]:
    def properties(described: dict[str, str]) -> str:
        return _table(["Property", "Meaning"], ([f"`{name}`", text] for name, text in described.items()))

    titles = {
        "outline": "Nodes of the outline",
        "objects": "Nodes of the object level",
        "store": "Bookkeeping",
    }
    for level, title in titles.items():
        yield f"## {title}"
        for name, label in schema.LABELS.items():
            if label.level == level:
                yield from (f"### {name}", label.description, properties(label.properties))
    yield "## Relationships"
    for name, relationship in schema.RELATIONSHIPS.items():
        yield from (f"### {name}", f"{relationship.ends}. {relationship.description}")
        if relationship.properties:
            yield properties(relationship.properties)
    yield "## Indexes"
    yield _table(
        ["Label", "Properties"], ([label, ", ".join(keys)] for label, *keys in schema.INDEXES.values())
    )


def _remedies() -> Iterator[str]:
    entries = remedies.built_in()
    for heading, is_harmless in (("Known leaks", False), ("Harmless caches", True)):
        yield f"## {heading}"
        for entry in entries:
            if entry.origin == "known" and entry.is_harmless == is_harmless:
                yield f"### {entry.name}"
                yield f"**{entry.title}.** {entry.why} ([Source]({entry.source}))"
                yield f"Remedy: {entry.remedy}"
    yield "## Kinds of holder"
    kinds = (entry for entry in entries if entry.origin == "holders")
    yield _table(
        ["Holder", "Why it leaks", "Remedy"], ([each.title, each.why, each.remedy] for each in kinds)
    )


def _commands() -> Iterator[str]:
    commands = sorted(_leaves(typer.main.get_command(app), "heapgraph"), key=lambda found: found[0])
    shared: dict[str, Any] = {}
    for name, command in commands:
        visible = [each for each in command.params if not getattr(each, "hidden", False)]
        database = [each for each in visible if getattr(each, "rich_help_panel", None) == _DATABASE_PANEL]
        shared |= {each.name: each for each in database}
        description, _, example = command.help.partition("Example:")
        yield f"## {name}"
        yield re.sub(r"(?<=\S)\n *(?=\S)", " ", description.strip())
        if example:
            yield "```sh\n" + "\n".join(line.strip() for line in example.strip().splitlines()) + "\n```"
        if own := [each for each in visible if each not in database]:
            yield _options(own, get_type_hints(command.callback))
        if database:
            flags = ", ".join(f"`{each.opts[0]}`" for each in database)
            yield f"It also takes the [shared options](#shared-options) {flags}."
    yield from ("## Shared options", _options(shared.values(), {}))


def _leaves(command: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
    for word, child in getattr(command, "commands", {}).items():
        if not child.hidden:
            yield from _leaves(child, f"{name} {word}")


def _options(parameters: Iterable[Any], types: dict[str, Any]) -> str:
    rows = []
    for each in parameters:
        if each.param_type_name == "argument":
            usage = each.metavar or each.name.upper()
        else:
            value = "" if each.is_flag else each.metavar or each.name.upper()
            usage = f"{', '.join([*each.opts, *each.secondary_opts])} {value}".strip()
        notes = [each.help or ""]
        if get_origin(kind := types.get(each.name)) is Literal:
            notes.append(f"One of {', '.join(f'`{choice}`' for choice in get_args(kind))}.")
        if each.default is not None and not isinstance(each.default, bool):
            notes.append(
                f"Default: `{each.default:g}s`." if each.metavar == "TIME" else f"Default: `{each.default}`."
            )
        if each.envvar:
            notes.append(f"Also `{each.envvar}`.")
        rows.append([f"`{usage.replace('|', ' or ')}`", " ".join(notes).strip()])
    return _table(["Argument or option", "Meaning"], rows)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
