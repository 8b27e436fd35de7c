"""The layout of `--help`. Typer's boxes cut flags short on a narrow terminal, and show Python's types."""

import inspect
import shutil
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from typer.core import TyperCommand, TyperGroup

_MAX_WIDTH = 100
_NARROW = 70  # columns; below this, an explanation goes under its flag

Entry = tuple[str, str, str]  # a heading, a term and its explanation


class CommandHelp(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(term for heading, term, _ in _parameters(self, ctx) if heading == "Arguments")]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write(self, ctx, formatter, list(_parameters(self, ctx)))


class GroupHelp(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        commands = [
            (_heading(each, "Commands"), name, _texts(each)[0].partition("\n\n")[0])
            for name, each in self.commands.items()
        ]
        _write(self, ctx, formatter, [*commands, *_parameters(self, ctx)])


def _write(command: TyperCommand | TyperGroup, context: Any, formatter: Any, entries: list[Entry]) -> None:
    formatter.width = min(shutil.get_terminal_size().columns, _MAX_WIDTH)
    description, example = _texts(command)
    formatter.write_text(" ".join(["Usage:", context.command_path, *command.collect_usage_pieces(context)]))
    formatter.write_paragraph()
    formatter.write_text(description)
    with formatter.section("Example"):
        formatter.write(f"  {example}\n")  # unwrapped, so that it can be copied
    sections = defaultdict(list)
    for heading, term, explanation in entries:
        sections[heading].append((term, explanation))
    for heading, rows in sections.items():
        with formatter.section(heading):
            formatter.write_dl(rows, col_max=2 if formatter.width < _NARROW else 22)


def _parameters(command: Any, context: Any) -> Iterator[Entry]:
    for each in command.get_params(context):
        if each.param_type_name == "argument":
            yield "Arguments", each.metavar, each.help
        elif record := each.get_help_record(context):
            yield _heading(each, "Options"), record[0], record[1]


def _heading(item: Any, default: str) -> str:
    panel = getattr(item, "rich_help_panel", None)
    return panel if isinstance(panel, str) else default


def _texts(command: Any) -> tuple[str, str]:
    """The description and the example."""
    description, _, example = inspect.cleandoc(command.help).partition("Example:")
    return description.strip(), example.strip()
