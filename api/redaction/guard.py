"""The rule for answers: under redaction, nothing is read from a dump that was loaded with its values."""

import os

from heapgraph.common.dump_info import DumpInfo
from heapgraph.common.errors import UsageError

_VARIABLE = "HEAPGRAPH_REDACT"
_YES, _NO = ("1", "true", "t", "yes", "y", "on"), ("0", "false", "f", "no", "n", "off")


class RedactionGuard:
    def __init__(self, asked: bool | None) -> None:
        # None leaves it to the loader, which redacts for a server on another machine.
        self.choice = _from_environment() if asked is None else asked

    def allows(self, dump: DumpInfo) -> bool:
        return not self.choice or dump.redacted

    def check(self, dump: DumpInfo) -> None:
        if not self.allows(dump):
            raise UsageError(
                f"The dump {dump.name} was loaded with its strings, so --redact cannot hide them.",
                "Give its file instead, to load a redacted copy.",
            )

    def check_all(self, loaded: list[DumpInfo]) -> None:
        """For Cypher that names no dump, and so may read any."""
        if names := [dump.name for dump in loaded if not self.allows(dump)]:
            raise UsageError(
                f"This query can read every dump, and {', '.join(names[:3])}{', ...' if len(names) > 3 else ''} "
                "came with strings, so --redact cannot hide them.",
                "Match on {dump: $dump} with a redacted dump, or drop the others.",
            )


def _from_environment() -> bool | None:
    word = os.environ.get(_VARIABLE, "").strip().lower()
    if word and word not in _YES + _NO:
        raise UsageError(f"{_VARIABLE}={word} is neither yes nor no.", "Set it to 1 or 0.")
    return word in _YES if word else None
