"""Recovers the records that Ruby wrote as invalid JSON. Dropping one would orphan all that it holds."""

import json
import re

from heapgraph.common.errors import DumpError
from heapgraph.loader.readers.cruby.spelling import Record, respelled

MAX_SKIPPED_LINES = 1_000_000  # unless most lines are records
_RECORD_START = re.compile(rb'\{\s*"(?:address"\s*:\s*"0[xX]|type"\s*:\s*"ROOT)')
_MAX_JOINED_LINES = 16  # of a record whose file name has newlines in it
# Ruby prints these fields without escaping them. Each ends where the next key that Ruby writes begins.
_RAW_START = re.compile(rb', ?"(file|method|name|real_class_name|edge_name)":"')
_RAW_END = re.compile(
    rb'"(?=, "(?:line|method|generation|memsize|edges)":|, "singleton":true|, "references":\["|'
    rb', "file":"|, "flags":\{|\}\s*$)'
)
_ESCAPED_BY_LATER_RUBIES = (b"method", b"name")  # from 3.0 and from 3.4 on
# Ruby 3.1.2 prints each byte of a non-ASCII method name like this.
_BROKEN_ESCAPE = re.compile(rb"(?:\\u00ff\0+)+")


class Repairer:
    """Takes the scanner's rejected lines, in order, and gives back records."""

    def __init__(self) -> None:
        self.repaired = 0
        self.skipped = 0
        self.last_record_line = 0
        self.damaged: list[int] = []  # the lines that began a record which could not be recovered
        self._pending: list[bytes] = []
        self._pending_line = 0

    def take(self, number: int, line: bytes) -> Record | None:
        start = _RECORD_START.search(line)
        continues = number == self._pending_line + len(self._pending) and not start
        if not continues or len(self._pending) >= _MAX_JOINED_LINES:
            self.give_up()
        if self._pending:
            self._pending.append(line)
        else:
            self._pending = [line[start.start() :] if start else line]  # without a logger's prefix
            self._pending_line = number
        text = b"\n".join(self._pending).rstrip().removesuffix(b",")
        record = _parse(text)
        if record is None:
            return None
        lines = len(self._pending)
        self._pending = []
        if not is_record(record):
            self.skipped += lines
            return None
        self.last_record_line = number
        self.repaired += record != _parse_json(text)
        return respelled(record)

    def check_noise(self, name: str, lines: int) -> None:
        """Each line that is no record takes a hundred times as long as a valid record."""
        if self.skipped > max(MAX_SKIPPED_LINES, lines // 2):
            raise DumpError(
                f"Over {MAX_SKIPPED_LINES:,} lines of {name} are no heap records, the limit for one dump.",
                """Keep only the records: grep '"type":"' FILE > heap.json""",
            )

    def give_up(self) -> None:
        """Count the lines that still wait for their end as skipped."""
        if self._pending and _is_record_start(self._pending[0]):
            self.damaged.append(self._pending_line)
        self.skipped += len(self._pending)
        self._pending = []


def is_record(found: object) -> bool:
    keys = {key for key, value in found.items() if value is not None} if isinstance(found, dict) else set()
    return "type" in keys and ("address" in keys or "root" in keys)


def _is_record_start(text: bytes) -> bool:
    stub = text.strip()
    return bool(_RECORD_START.match(stub)) or b'"0x' in stub or b'{"address":"0'.startswith(stub)


def _parse(text: bytes) -> Record | None:
    # A cut record with the next record on its line would look like a record with a long file name.
    as_ruby_wrote_it = b'", "type":"' in text and not _RECORD_START.search(text, 1)
    return (_parse_json(_escape_raw_fields(text)) if as_ruby_wrote_it else None) or _parse_json(text)


def _parse_json(text: bytes) -> Record | None:
    try:
        record = json.loads(text.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _escape_raw_fields(text: bytes) -> bytes:
    pieces = []
    at = 0
    while (start := _RAW_START.search(text, at)) and (end := _RAW_END.search(text, start.end())):
        raw = text[start.end() : end.start()]
        if start[1] == b"method":
            raw = _BROKEN_ESCAPE.sub("\N{REPLACEMENT CHARACTER}".encode(), raw)
        if start[1] in _ESCAPED_BY_LATER_RUBIES:
            raw = str((_parse_json(b'{"":"%b"}' % raw) or {}).get("", "")).encode(errors="replace") or raw
        name = raw.replace(b"\r\n", b"\n").decode(errors="replace")
        pieces += [text[at : start.end() - 1], json.dumps(name).encode()]
        at = end.end()
    return b"".join([*pieces, text[at:]])
