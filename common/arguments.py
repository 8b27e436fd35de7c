"""Checks of a question's arguments. They need no dump, so a command can refuse a mistake before it loads one."""

import re
from collections.abc import Sequence
from typing import Literal, get_args

from heapgraph.common.errors import UsageError

FlamegraphOf = Literal["retained", "allocated", "growth", "stacks", "peak"]
_ADDRESS = re.compile(r"0x[0-9a-f]{1,16}", re.IGNORECASE)


def is_address(text: str) -> bool:
    return bool(_ADDRESS.fullmatch(text))


def check_cleared(objects: Sequence[object]) -> None:
    if not objects:
        raise UsageError(
            "Name at least one object to clear.",
            "Run: heapgraph whatif OBJECT [DUMP]. --clear OBJECT adds more.",
        )


def check_walk_start(*choices: object) -> None:
    if sum(choice is not None for choice in choices) != 1:
        raise UsageError(
            "A walk needs exactly one kind of starting point.",
            "Give an OBJECT, --since DUMP or --objects FILE.",
        )


def flamegraph_kind(of: FlamegraphOf | None, has_since: bool) -> FlamegraphOf:
    of = of or ("growth" if has_since else "retained")
    if of not in get_args(FlamegraphOf):
        raise UsageError(f"There is no flamegraph of {of}.", "Choose retained, allocated, growth or stacks.")
    if of == "growth" and not has_since:
        raise UsageError("Growth needs an earlier dump to compare with.", "Pass --since DUMP.")
    if of != "growth" and has_since:
        raise UsageError(f"--of {of} looks at one dump.", "Leave out --since, or pass --of growth.")
    return of
