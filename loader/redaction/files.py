"""Copies a CRuby dump and its sidecar without their values.

Only what is known to be harmless gets through: any other field, and any line that is no record, is dropped.
"""

import hashlib
import json
import re
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any, NamedTuple

from heapgraph.common.errors import DumpError
from heapgraph.common.memory_figures import MemoryFigures
from heapgraph.common.origins import APPLICATION, REDACTED_GEM, RUBY, gem_of, is_code_file, version_of
from heapgraph.common.redaction import STAND_IN, is_key
from heapgraph.loader.readers import alienist, cruby, jruby
from heapgraph.loader.readers.cruby import blocks, sidecar
from heapgraph.loader.readers.cruby.repair import Repairer
from heapgraph.loader.readers.cruby.spelling import Record, odd_figure
from heapgraph.loader.readers.source import Source

_ADDRESSES = ("address", "class", "superclass", "default", "receiver_class")
_NAMES = (
    *("type", "root", "file", "method", "name", "real_class_name", "edge_name", "encoding", "coderange"),
    *("struct", "imemo_type", "node_type", "shape_type", "mid", "called_id"),
)
_FIGURES = (
    *("memsize", "slot_size", "shape_id", "line", "generation", "bytesize", "capacity", "length", "size"),
    *("ivars", "variation_count", "fd", "id", "parent_id", "depth", "edges"),
    *("frozen", "embedded", "shared", "fstring", "broken", "chilled", "singleton", "too_complex_shape"),
)
_ADDRESS = re.compile(r"0[xX][0-9a-fA-F]+|\(nil\)")
_PLAIN_PATH = re.compile(r"(?:<internal:|[A-Z]:)?/[\w./@+-]+>?", re.ASCII)
_UNNAMED_GEM = f"/gems/{REDACTED_GEM}-0.0/"
_TYPE = re.compile("[A-Z_]+")
_FIELD = (
    rf'"(?:{"|".join(_ADDRESSES)})":"0x[0-9a-f]++"'
    rf'|"(?:{"|".join(_NAMES)})":"[ !#-\[\]-~]*+"'
    rf'|"(?:{"|".join(_FIGURES)})":(?:[0-9]++|true)'
    r'|"references":\[(?:"0x[0-9a-f]++"(?:, ?)?)*+\]'
    r'|"flags":\{(?:"[a-z_]++":(?:[0-9]++|true)(?:, ?)?)*+\}'
)
# Nearly every line is plain ASCII as Ruby writes it, and is copied without being parsed.
_PLAIN_RECORD = re.compile(
    (
        rf'\{{"address":"0x[0-9a-f]++", ?"type":"[A-Z]++"(?:, ?(?:{_FIELD}))*+'
        rf'(?:, ?"value":"([ !#-\[\]-~]*+)"(?:, ?(?:{_FIELD}))*+)?\}}'
    ).encode()
)
# Written in place of a lost record, so that loading the copy gives the same warning as the original.
_DAMAGED_RECORD = b'{"address":\n'


class Counts(NamedTuple):
    values: int
    dropped_lines: int
    damaged_records: int


class Redactor:
    """Equal values get equal stand-ins under one key. By default that is random, and never written."""

    def __init__(self, key: bytes | None = None) -> None:
        self._key = key or secrets.token_bytes(32)
        self._values = 0

    def copy_dump(self, source: Source, output: IO[bytes]) -> Counts:
        """`source` must allow truncation."""
        _check_format(source)
        self._values = 0
        head = blocks.skip_byte_order_mark(source)
        cuts: list[str] = []
        is_document = blocks.is_document(head)
        content = blocks.document_blocks(source, head, cuts) if is_document else blocks.line_blocks(source)
        dropped, damaged = self._copy_lines(source.name, content, output)
        if cuts or source.content.ended_early:
            output.write(_DAMAGED_RECORD)
            damaged = max(damaged, 1)
        return Counts(self._values, dropped, damaged)

    def copy_sidecar(self, path: Path, output: IO[bytes]) -> str | None:
        """Return what is wrong with the file, if it cannot be copied."""
        with path.open("rb") as file:
            try:
                header = sidecar.read_header(file)
            except sidecar.UnusableError as error:
                return str(error)
            known = {
                key: header[key] for key in (*sidecar.PROCESS_FACTS, *sidecar.READER_FACTS) if key in header
            }
            known |= MemoryFigures.among(header).known()
            output.write(sidecar.MAGIC + sidecar.VERSION + json.dumps(known).encode() + b"\n")
            frame, size = sidecar.BLOCK_HEADER, path.stat().st_size
            while frame.size <= size - file.tell():
                entries, text_bytes = frame.unpack(file.read(frame.size))
                if entries * sidecar.ENTRY_BYTES + text_bytes > size - file.tell():
                    break
                words = file.read(entries * sidecar.ENTRY_BYTES)
                text = b"".join(
                    self._edge_name(name) + b"\0" for name in file.read(text_bytes).split(b"\0")[:-1]
                )
                output.write(frame.pack(entries, len(text)) + words + text)
                if not entries and not text_bytes:
                    return None
        return "is cut short"

    def _copy_lines(
        self, name: str, content: Iterable[bytes | bytearray], output: IO[bytes]
    ) -> tuple[int, int]:
        repairer = Repairer()
        number = foreign = marked = odd = 0
        for block in content:
            copied = []
            for line in bytes(block).split(b"\n")[:-1]:
                number += 1
                if not line.strip():
                    continue
                if line.startswith(b"{"):
                    repairer.give_up()
                plain = _PLAIN_RECORD.fullmatch(line)
                record = None if plain else repairer.take(number, line)
                if len(repairer.damaged) > marked:
                    copied.append(_DAMAGED_RECORD)
                    marked += 1
                if plain and plain[1]:
                    copied += [line[: plain.start(1)], self._stand_in(plain[1]), line[plain.end(1) :], b"\n"]
                elif plain:
                    copied += [line, b"\n"]
                elif record and _is_heap_record(record):
                    is_odd = odd_figure(record) is not None
                    copied.append(_DAMAGED_RECORD if is_odd else self._rewritten(record))
                    odd += is_odd
                else:
                    foreign += record is not None
            output.write(b"".join(copied))
            repairer.check_noise(name, number)
        repairer.give_up()
        output.write(_DAMAGED_RECORD * (len(repairer.damaged) - marked))
        return repairer.skipped + foreign + odd, len(repairer.damaged) + odd

    def _rewritten(self, record: Record) -> bytes:
        kept: Record = {}
        for key, value in record.items():
            # A record that was cut inside a name is "repaired" by taking what follows for that name.
            is_swollen = key in _NAMES and isinstance(value, str) and ("\n" in value or '":' in value)
            if is_swollen or (key == "value" and value != ""):
                kept[key] = self._stand_in(str(value).encode(errors="replace")).decode()
            elif key == "references" and isinstance(value, list):
                kept[key] = [*filter(_is_address, value)]
            elif key == "flags" and isinstance(value, dict):
                kept[key] = {flag: state for flag, state in value.items() if isinstance(state, int)}
            elif key == "value" or _is_harmless(key, value):
                kept[key] = value
        return blocks.encode([kept])

    def _edge_name(self, name: bytes) -> bytes:
        if not is_key(name.decode(errors="replace")):
            return name
        return (
            b"[:%b]" % self._stand_in(name[2:-1])
            if name.startswith(b"[:")
            else b"[%b]" % self._stand_in(name)
        )

    def _stand_in(self, value: bytes) -> bytes:
        self._values += 1
        stand_in = (
            STAND_IN.encode() + hashlib.blake2s(value, key=self._key, digest_size=8).hexdigest().encode()
        )
        text = value.decode(errors="replace")
        if not is_code_file(text):
            return stand_in
        # The paths in compiled code are all that tells which gem defines what.
        return b"%b%b.rb" % (_gem_folder(text).encode(), stand_in)


def _gem_folder(file: str) -> str:
    """A folder for which `gem_of` and `version_of` say what they say of the file."""
    gem, version = gem_of(file), version_of(file)
    if gem in (APPLICATION, RUBY):
        return "/lib/ruby/" if gem == RUBY else ""
    folder = f"/gems/{gem}-{version}/" if version else f"/vendor_ruby/{gem}/"
    # A string that only ends like a path may hold anything, as a log line does.
    return folder if _PLAIN_PATH.fullmatch(file) and _PLAIN_PATH.fullmatch(folder) else _UNNAMED_GEM


def _check_format(source: Source) -> None:
    if source.content.ended_early and not source.head:
        raise DumpError(f"{source.name} is cut before its first record.", "Copy or take the dump again.")
    if jruby.recognises(source.head) or alienist.recognises(source.head) or not cruby.recognises(source.head):
        what = "a Java heap dump (HPROF)" if jruby.recognises(source.head) else "not a CRuby heap dump"
        raise DumpError(
            f"{source.name} is {what}. Only dumps from ObjectSpace.dump_all can be rewritten. "
            "Nothing was written.",
            "For any dump that heapgraph loads, `heapgraph export FILE --redact -o clean.json` writes "
            "its objects without strings, and `heapgraph report FILE --redact -o report.html` "
            "its findings.",
        )


def _is_heap_record(record: Record) -> bool:
    """A line of a JSON log may have a `type` and an `address` too."""
    is_placed = record["type"] == "ROOT" or _is_address(record.get("address"))
    return is_placed and bool(_TYPE.fullmatch(str(record["type"])))


def _is_address(value: Any) -> bool:
    return isinstance(value, str) and bool(_ADDRESS.fullmatch(value))


def _is_harmless(key: str, value: Any) -> bool:
    if key in _ADDRESSES:
        return _is_address(value)
    return isinstance(value, str) if key in _NAMES else key in _FIGURES and isinstance(value, int)
