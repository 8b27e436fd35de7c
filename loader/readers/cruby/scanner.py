"""Scans a block of dump lines into a matrix of integers, one row per record.

Ruby's output is only nearly JSON: it never escapes `file`, so a JSON parser reads `lib\\new.rb` wrongly
and in silence. This scanner takes the lines that have one possible meaning, in any key order and
spacing, and hands back the rest for `repair`.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.tables import VALUE_PREFIX
from heapgraph.loader.kernels.compiling import kernel
from heapgraph.loader.kernels.hashing import hash_bytes


class Field(IntEnum):
    """The columns of the matrix. Those before ADDRESS are -1 when absent, the others 0."""

    TYPE = 0
    DETAIL = 1
    NAME = 2  # of a String: its whole value, if that is a long path of code
    REAL_CLASS_NAME = 3
    FILE = 4
    METHOD = 5
    GENERATION = 6
    LENGTH = 7
    SHAPE = 8
    PARENT_SHAPE = 9
    ADDRESS = 10
    CLASS = 11
    SUPERCLASS = 12
    DEFAULT = 13
    LINE = 14
    MEMSIZE = 15
    VARIATIONS = 16
    FROZEN = 17
    SHARED = 18
    SINGLETON = 19
    TOO_COMPLEX = 20
    REFERENCES = 21  # how many
    VALUE = 22  # bytes kept, plus one
    VALUE_HASH = 23
    SLOT_SIZE = 24


TEXT_FIELDS = 6  # the first fields hold codes into the block's texts
_FIELDS = len(Field)
_SKIP, _TEXT, _NUMBER, _HEX, _FLAG, _HEX_LIST, _VALUE = range(7)
_KEYS = {
    "address": (_HEX, Field.ADDRESS),
    "bytesize": (_NUMBER, Field.LENGTH),
    "class": (_HEX, Field.CLASS),
    "default": (_HEX, Field.DEFAULT),
    "edge_name": (_TEXT, Field.NAME),
    "file": (_TEXT, Field.FILE),
    "frozen": (_FLAG, Field.FROZEN),
    "generation": (_NUMBER, Field.GENERATION),
    "id": (_NUMBER, Field.SHAPE),
    "imemo_type": (_TEXT, Field.DETAIL),
    "length": (_NUMBER, Field.LENGTH),
    "line": (_NUMBER, Field.LINE),
    "memsize": (_NUMBER, Field.MEMSIZE),
    "method": (_TEXT, Field.METHOD),
    "name": (_TEXT, Field.NAME),
    "node_type": (_TEXT, Field.DETAIL),
    "parent_id": (_NUMBER, Field.PARENT_SHAPE),
    "real_class_name": (_TEXT, Field.REAL_CLASS_NAME),
    "references": (_HEX_LIST, Field.REFERENCES),
    "root": (_TEXT, Field.DETAIL),
    "shape_id": (_NUMBER, Field.SHAPE),
    "shape_type": (_TEXT, Field.DETAIL),
    "shared": (_FLAG, Field.SHARED),
    "singleton": (_FLAG, Field.SINGLETON),
    "size": (_NUMBER, Field.LENGTH),
    "slot_size": (_NUMBER, Field.SLOT_SIZE),
    "struct": (_TEXT, Field.DETAIL),
    "superclass": (_HEX, Field.SUPERCLASS),
    "too_complex_shape": (_FLAG, Field.TOO_COMPLEX),
    "type": (_TEXT, Field.TYPE),
    "value": (_VALUE, Field.VALUE),
    "variation_count": (_NUMBER, Field.VARIATIONS),
}
NUMBER_KEYS = {key for key, (kind, _) in _KEYS.items() if kind == _NUMBER}
FLAG_KEYS = {key for key, (kind, _) in _KEYS.items() if kind == _FLAG}
_QUOTE, _BACKSLASH, _NEWLINE, _COMMA, _COLON, _MINUS, _ZERO = b'"\\\n,:-0'
_OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST, _PARENTHESIS = b"{}[]("
_LETTER_F, _LETTER_T, _LETTER_U, _LETTER_X = b"ftux"
_PATH_ENDS = tuple(int.from_bytes(end) for end in (b".rb", b"erb", b".so", b"dle"))  # the last for `.bundle`
_MAX_PATH_BYTES = 4096
_KEY_SLOTS = 251
_KEY_MASK = (1 << 56) - 1  # a key's code is its last seven bytes, plus its length on top
_MIN_RECORD_LENGTH = 16
_MIN_REFERENCE_LENGTH = 5


def _key_table() -> Array:
    table = np.zeros((_KEY_SLOTS, 3), np.int64)
    for key, (kind, field) in _KEYS.items():
        code = int.from_bytes(key.encode()) & _KEY_MASK | len(key) << 56
        slot = code % _KEY_SLOTS
        while table[slot, 0]:
            slot = (slot + 1) % _KEY_SLOTS
        table[slot] = code, kind, field
    return table


def _byte_table(keys: bytes, values: bytes) -> Array:
    table = np.full(256, -1, np.int16)
    table[list(keys)] = list(values)
    return table


_KEY_TABLE = _key_table()
_HEX_DIGIT = _byte_table(b"0123456789abcdefABCDEF", bytes([*range(16), *range(10, 16)]))
_UNESCAPED = _byte_table(b'"\\/bfnrt', b'"\\/\b\f\n\r\t')


class Scan(NamedTuple):
    records: Array
    references: Array
    value_text: Array
    texts: list[bytes]
    rejected: list[tuple[int, bytes]]  # each with its line's index in the block
    lines: int
    last_record_line: int


def scan(block: bytes | bytearray, escaped: bool) -> Scan:
    """`block` ends in a newline. `escaped` says that it is true JSON, and not as Ruby wrote it."""
    buffer = np.frombuffer(block if isinstance(block, bytearray) else bytearray(block), np.uint8)
    lines = int(np.count_nonzero(buffer == _NEWLINE))
    # Room for the worst case; pages that stay untouched cost nothing.
    records = np.empty((min(lines, len(buffer) // _MIN_RECORD_LENGTH) + 1, _FIELDS), np.int64)
    references = np.empty(len(buffer) // _MIN_REFERENCE_LENGTH + 1, np.int64)
    value_text = np.empty(len(buffer), np.uint8)
    texts = np.empty((len(buffer) // 8 + 1, 3), np.int64)
    text_slots = np.zeros(1 << min(len(texts), lines * len(_KEYS)).bit_length() + 1, np.int32)
    rejected = np.empty((lines, 3), np.int64)
    used = _scan_lines(buffer, escaped, records, references, value_text, texts, text_slots, rejected)
    return Scan(
        records[: used[0]],
        references[: used[1]].view(np.uint64),
        value_text[: used[2]],
        [bytes(block[start:end]) for _, start, end in texts[: used[3]].tolist()],
        [(line, bytes(block[start:end])) for line, start, end in rejected[: used[4]].tolist()],
        lines,
        used[5],
    )


# Every helper returns the position after what it read, or -1. None reads past a newline, so the one
# that ends the block is the only bounds check needed.


@kernel
def _byte(buffer: Array, at: int) -> int:
    """An unsigned index spares numba the test for a negative one."""
    return np.int64(buffer[np.uint64(at)])  # type: ignore[return-value]


@kernel
def _skip_space(buffer: Array, at: int) -> int:
    while _byte(buffer, at) <= 32 and _byte(buffer, at) != _NEWLINE:
        at += 1
    return at


@kernel
def _skip_string(buffer: Array, at: int, escaped: bool) -> int:
    if _byte(buffer, at) != _QUOTE:
        return -1
    while True:
        at += 1
        byte = _byte(buffer, at)
        if byte == _QUOTE:
            return at + 1
        if byte < 32:
            return -1
        if byte == _BACKSLASH:
            at += 1
            if not escaped or _byte(buffer, at) < 32:
                return -1


@kernel
def _skip_value(buffer: Array, at: int) -> int:
    depth = 0
    while at >= 0:
        byte = _byte(buffer, at)
        if byte == _QUOTE:
            at = _skip_string(buffer, at, True)
            continue
        if byte == _NEWLINE:
            return -1
        if byte | 32 == _OPEN:  # or a bracket, which differs in this bit alone
            depth += 1
        elif byte | 32 == _CLOSE:
            if depth == 0:
                break
            depth -= 1
        elif byte == _COMMA and depth == 0:
            break
        at += 1
    return at


@kernel
def _read_hex(buffer: Array, at: int) -> tuple[int, int]:
    if _byte(buffer, at) != _QUOTE:
        return -1, 0
    if _byte(buffer, at + 1) == _PARENTHESIS:  # "(nil)"
        return _skip_string(buffer, at, False), 0
    if _byte(buffer, at + 1) != _ZERO or _byte(buffer, at + 2) | 32 != _LETTER_X:
        return -1, 0
    at += 3
    number = 0
    while _HEX_DIGIT[_byte(buffer, at)] >= 0 and number >> 60 == 0:
        number = number << 4 | _HEX_DIGIT[_byte(buffer, at)]
        at += 1
    return (at + 1 if _byte(buffer, at) == _QUOTE else -1), number


@kernel
def _read_number(buffer: Array, at: int) -> tuple[int, int]:
    """A negative eval line is printed as 2**64 - n; letting it wrap around gives -n back."""
    start = at
    number = 0
    while _byte(buffer, at) >= _ZERO and _byte(buffer, at) <= _ZERO + 9:
        number = number * 10 + _byte(buffer, at) - _ZERO
        at += 1
    if at - start > 18 and number >= 0:  # rounded on its way through a tool with floats
        number = 0
    return (at if at > start else -1), number


@kernel
def _read_value(buffer: Array, at: int, escaped: bool, text: Array, end: int) -> tuple[int, int]:
    """Unescape a string onto `text` at `end`. Also return the new end."""
    if _byte(buffer, at) != _QUOTE:
        return -1, end
    at += 1
    while _byte(buffer, at) != _QUOTE:
        byte = _byte(buffer, at)
        if byte < 32 or (byte > 127 and not escaped):
            return -1, end
        if byte == _BACKSLASH:
            at += 1
            if _byte(buffer, at) == _LETTER_U:
                byte = 0
                for _ in range(4):
                    at += 1
                    if _HEX_DIGIT[_byte(buffer, at)] < 0:
                        return -1, end
                    byte = byte << 4 | _HEX_DIGIT[_byte(buffer, at)]
            else:
                byte = _UNESCAPED[_byte(buffer, at)]
            if byte < 0 or byte > 127:
                return -1, end
        text[end] = byte
        end += 1
        at += 1
    return at + 1, end


@kernel
def _prefix_end(text: Array, start: int, end: int) -> int:
    if end - start <= VALUE_PREFIX:
        return end
    characters = 0
    for at in range(start, end):
        characters += text[at] & 0xC0 != 0x80
        if characters > VALUE_PREFIX:
            return at
    return end


@kernel
def _is_long_path(text: Array, start: int, end: int) -> bool:
    """The gem's name may come after the prefix that is kept of a value."""
    if not VALUE_PREFIX < end - start < _MAX_PATH_BYTES:
        return False
    return _byte(text, end - 3) << 16 | _byte(text, end - 2) << 8 | _byte(text, end - 1) in _PATH_ENDS


@kernel
def _scan_lines(
    buffer: Array,
    escaped: bool,
    records: Array,
    references: Array,
    value_text: Array,
    texts: Array,
    text_slots: Array,
    rejected: Array,
) -> tuple[int, int, int, int, int, int]:
    row = reference_count = value_end = text_count = rejected_count = line = start = 0
    last_record_line = -1
    while start < len(buffer):
        for field in range(_FIELDS):
            records[row, field] = -1 if field < Field.ADDRESS else 0
        new_references = seen = 0
        closed = False
        at = _skip_space(buffer, start)
        blank = _byte(buffer, at) == _NEWLINE
        more = _byte(buffer, at) == _OPEN
        while more:
            at = _skip_space(buffer, at + 1)
            if _byte(buffer, at) != _QUOTE:
                break
            key_start = at = at + 1
            key = 0
            while _byte(buffer, at) != _QUOTE and _byte(buffer, at) != _NEWLINE:
                key = key << 8 | _byte(buffer, at)
                at += 1
            if _byte(buffer, at) == _NEWLINE:
                break
            key = key & _KEY_MASK | min(at - key_start, 127) << 56
            slot = key % _KEY_SLOTS
            while _KEY_TABLE[slot, 0] != key and _KEY_TABLE[slot, 0] != 0:
                slot = (slot + 1) % _KEY_SLOTS
            kind, field = _KEY_TABLE[slot, 1], _KEY_TABLE[slot, 2]
            at = _skip_space(buffer, at + 1)
            if _byte(buffer, at) != _COLON:
                break
            at = _skip_space(buffer, at + 1)

            text_start, text_field = at + 1, -1
            if kind == _SKIP:
                at = _skip_value(buffer, at)
            elif seen >> field & 1:  # two records run together, or a name that imitates a key
                break
            elif kind == _HEX:
                at, records[row, field] = _read_hex(buffer, at)
            elif kind == _NUMBER:
                negative = _byte(buffer, at) == _MINUS
                at, number = _read_number(buffer, at + negative)
                records[row, field] = -number if negative else number
            elif kind == _FLAG:
                records[row, field] = _byte(buffer, at) == _LETTER_T
                at = _skip_value(buffer, at) if _byte(buffer, at) in (_LETTER_T, _LETTER_F) else -1
            elif kind == _TEXT:
                at, text_field = _skip_string(buffer, at, escaped), field
            elif kind == _VALUE:
                at, end = _read_value(buffer, at, escaped, value_text, value_end)
                records[row, Field.VALUE_HASH.value] = hash_bytes(value_text, value_end, end)
                records[row, field] = _prefix_end(value_text, value_end, end) - value_end + 1
                if _is_long_path(value_text, value_end, end):
                    text_field = Field.NAME.value
            elif _byte(buffer, at) != _OPEN_LIST:
                break
            else:
                at = _skip_space(buffer, at + 1)
                while at >= 0 and _byte(buffer, at) != _CLOSE_LIST:
                    at, references[reference_count + new_references] = _read_hex(buffer, at)
                    if at >= 0:
                        new_references += 1
                        at = _skip_space(buffer, at)
                        at = _skip_space(buffer, at + (_byte(buffer, at) == _COMMA))
                at += at >= 0
            if at < 0:
                break
            if text_field >= 0:
                digest = hash_bytes(buffer, text_start, at - 1)
                slot = digest & (len(text_slots) - 1)
                while text_slots[slot] and texts[text_slots[slot] - 1, 0] != digest:
                    slot = (slot + 1) & (len(text_slots) - 1)
                if not text_slots[slot]:
                    texts[text_count, 0] = digest
                    texts[text_count, 1] = text_start
                    texts[text_count, 2] = at - 1
                    text_slots[slot] = text_count = text_count + 1
                records[row, text_field] = text_slots[slot] - 1
            if kind != _SKIP:
                seen |= 1 << field
            at = _skip_space(buffer, at)
            more = _byte(buffer, at) == _COMMA
            closed = _byte(buffer, at) == _CLOSE

        if closed:
            at = _skip_space(buffer, at + 1)
            at = _skip_space(buffer, at + (_byte(buffer, at) == _COMMA))  # cut out of a JSON array
            closed = _byte(buffer, at) == _NEWLINE
        identified = records[row, Field.ADDRESS.value] != 0 or records[row, Field.DETAIL.value] >= 0
        if closed and identified and records[row, Field.TYPE.value] >= 0:
            records[row, Field.REFERENCES.value] = new_references
            reference_count += new_references
            value_end += max(records[row, Field.VALUE.value] - 1, 0)
            row += 1
            last_record_line = line
        else:
            at = start
            while _byte(buffer, at) != _NEWLINE:
                at += 1
            if not blank:
                rejected[rejected_count, 0] = line
                rejected[rejected_count, 1] = start
                rejected[rejected_count, 2] = at
                rejected_count += 1
        start = at + 1
        line += 1
    return row, reference_count, value_end, text_count, rejected_count, last_record_line
