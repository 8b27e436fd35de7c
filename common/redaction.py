"""What counts as a value in the name of an edge. Every kind of redaction asks here.

Names of constants and variables are code, and stay. Keys are data, and go: a symbol may have been made
at run time, and a long number may be that of a card or an account.
"""

import re
from typing import Any

from heapgraph.common.notation import key_name

STAND_IN = "redacted_"  # starts what a redacted file has in place of a value
_HIDDEN = key_name(None, is_symbol=False)
_HARMLESS = re.compile(r"\[(?:-?\d{1,9}|\*|…)\]")
_IN_BRACKETS = re.compile(r'\[(?::?"(?:[^"\\]|\\.)*"|:[^\]]*|-?\d+)\]')
# A process can put anything in its title, so only what is known to be harmless is kept of it.
_PROGRAM = re.compile(
    r"(?:\S*/)?(j?ruby[\d.]*|java|bundle|rails|rake|puma|unicorn|pitchfork|sidekiq|falcon|solid-queue-[a-z-]+)\b"
)
_ROLE = re.compile(r"\b(cluster worker \d+|worker\[\d+\])|^\S+ ([\w./-]+\.rb)(?= |$)")
_LABEL = re.compile(r"\A(label at [^\t]*)\t(.*)", re.DOTALL)


def without_arguments(command_line: str) -> str:
    """`ruby app.rb --db=URL` becomes `ruby app.rb …`."""
    program, role = _PROGRAM.match(command_line), _ROLE.search(command_line)
    kept = " ".join(found[1] or found[2] for found in (program, role) if found)
    return kept if kept == command_line else f"{kept} …".lstrip()


def label_text(name: str) -> str:
    """The agent names a `Heapgraph.label` by its place, a tab and its text. Other work has no tab in its name."""
    return _LABEL.sub(r"\2", name)


def without_labels(value: Any) -> Any:
    """A label's text may hold data, so its place stands for it, anywhere in a JSON value."""
    if isinstance(value, dict):
        return {key: without_labels(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(without_labels, value)]
    return _LABEL.sub(r"\1", value) if isinstance(value, str) else value


def is_key(edge_name: str) -> bool:
    return edge_name.startswith("[") and not _HARMLESS.fullmatch(edge_name)


def without_key(edge_name: str) -> str:
    return _HIDDEN if is_key(edge_name) else edge_name


def without_keys(path: str) -> str:
    """For any text that quotes paths."""
    return _IN_BRACKETS.sub(lambda found: without_key(found[0]), path)
