"""The string values of a heap: hashing them, reading them and removing them."""

import hashlib

import numpy as np

from heapgraph.loader.columns import Array
from heapgraph.loader.kernel import kernel
from heapgraph.loader.tables import HeapTables, Trait


@kernel
def hash_bytes(buffer: Array, start: int, end: int) -> int:
    """FNV-1a, 64 bits, as a signed integer because that is all Neo4j has."""
    state = np.uint64(0xCBF29CE484222325)
    for at in range(start, end):
        state = (state ^ np.uint64(buffer[np.uint64(at)])) * np.uint64(0x100000001B3)
    return np.int64(state)  # type: ignore[return-value]


class Values:
    """Reads single values. It keeps its columns mapped, so use it for one job and let it go."""

    def __init__(self, tables: HeapTables) -> None:
        self._traits = tables.traits
        self._offsets = tables.value_offsets
        self._text = tables.value_text

    def __getitem__(self, row: int) -> str | None:
        """The value's first characters, or None if the dump or redaction left them out."""
        if not self._traits[row] & Trait.HAS_VALUE.value:
            return None
        text = self._text[self._offsets[row] : self._offsets[row + 1]]
        return text.tobytes().decode(errors="replace")


def redact(tables: HeapTables, key: bytes) -> None:
    """Remove every value. Hashes are keyed anew: equal strings stay equal, but cannot be guessed."""
    traits = tables.traits
    known = (traits & Trait.HAS_VALUE.value) != 0
    hashes = tables.value_hash
    distinct, which = np.unique(hashes[known], return_inverse=True)
    plain = distinct.tobytes()
    keyed = b"".join(
        hashlib.blake2s(plain[at : at + 8], key=key, digest_size=8).digest() for at in range(0, len(plain), 8)
    )
    hashes[known] = np.frombuffer(keyed, np.int64)[which]
    tables.value_hash = hashes
    tables.traits = traits & ~np.uint16(Trait.HAS_VALUE)
    tables.value_offsets = np.zeros(len(traits) + 1, np.int64)
    tables.value_text = np.empty(0, np.uint8)
