"""What counts as a value in the name of an edge. Every kind of redaction asks here.

Names of constants and variables are code, and stay. Keys are data, and go: a symbol may have been made
at run time, and a long number may be that of a card or an account.
"""

import re

from heapgraph.common.notation import key_name

_HIDDEN = key_name(None, is_symbol=False)
_HARMLESS = re.compile(r"\[(?:-?\d{1,9}|\*|…)\]")
_IN_BRACKETS = re.compile(r'\[(?::?"(?:[^"\\]|\\.)*"|:[^\]]*|-?\d+)\]')
# A process can put anything in its title, so only what is known to be harmless is kept of it.
_PROGRAM = re.compile(
    r"(?:\S*/)?(j?ruby[\d.]*|java|bundle|rails|rake|puma|unicorn|pitchfork|sidekiq|falcon|solid-queue-[a-z-]+)\b"
)
_ROLE = re.compile(r"\b(cluster worker \d+|worker\[\d+\])|^\S+ ([\w./-]+\.rb)(?= |$)")


def without_arguments(command_line: str) -> str:
    """`ruby app.rb --db=URL` becomes `ruby app.rb …`."""
    program, role = _PROGRAM.match(command_line), _ROLE.search(command_line)
    kept = " ".join(found[1] or found[2] for found in (program, role) if found)
    return kept if kept == command_line else f"{kept} …".lstrip()


def is_key(edge_name: str) -> bool:
    return edge_name.startswith("[") and not _HARMLESS.fullmatch(edge_name)


def without_key(edge_name: str) -> str:
    return _HIDDEN if is_key(edge_name) else edge_name


def without_keys(path: str) -> str:
    """For any text that quotes paths."""
    return _IN_BRACKETS.sub(lambda found: without_key(found[0]), path)
