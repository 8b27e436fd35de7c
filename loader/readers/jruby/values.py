"""Fills the value columns: strings, symbols, numbers and the names of threads."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.tables import VALUE_PREFIX, HeapTables, Trait
from heapgraph.loader.kernels.compiling import kernel
from heapgraph.loader.kernels.hashing import hash_bytes
from heapgraph.loader.readers.hprof import library
from heapgraph.loader.readers.hprof.heap import BATCH
from heapgraph.loader.readers.jruby.runtime import Runtime

_MAX_BIGNUM_LENGTH = 1024  # bytes; turning more into digits is slow
_MAX_HASHED = 4  # times the file's size, in one batch. Only slices of a shared buffer can add up to more.


class _Texts(NamedTuple):
    which: Array  # indexes into the batch
    buffer: Array
    start: Array
    length: Array


def write_values(tables: HeapTables, runtime: Runtime, java_rows: Array, threads: dict[int, int]) -> None:
    traits = tables.traits
    tables.value_offsets = np.zeros(1, np.int64)
    written = 0
    for first in range(0, len(traits), BATCH):
        count = min(BATCH, len(traits) - first)
        hashes, offsets = np.zeros(count, np.int64), np.zeros(count + 1, np.int64)
        parts = list(_texts(runtime, java_rows[first : first + BATCH], threads))
        for part in parts:
            traits[first + part.which] |= Trait.HAS_VALUE.value
            part.buffer.flags.writeable = (
                False  # like the mapped file, so that one compiled kernel serves all
            )
            _copy_prefixes(*part, offsets[1:], np.empty(0, np.uint8), hashes)
        np.cumsum(offsets, out=offsets)
        text = np.zeros(offsets[-1], np.uint8)
        for part in parts if len(text) else []:
            _copy_prefixes(*part, offsets, text, hashes)
        tables.append("value_hash", hashes)
        tables.append("value_text", text)
        tables.append("value_offsets", written + offsets[1:])
        written += len(text)
        runtime.heap.file.release_pages()
    tables.traits = traits


def _texts(runtime: Runtime, rows: Array, threads: dict[int, int]) -> Iterator[_Texts]:
    heap = runtime.heap

    def among(*classes: str) -> tuple[Array, Array]:
        which = np.flatnonzero(runtime.are(rows, *classes))
        return which, rows[which]

    yield _strings(runtime, *among("RubyString"))
    which, symbols = among("RubySymbol")
    buffer, lengths = library.latin1(runtime.references, runtime.follow(symbols, "symbol"))
    yield _Texts(which, buffer, np.cumsum(lengths) - lengths, lengths)
    which, integers = among("RubyFixnum")
    yield _packed(which, heap.number(integers, "value").astype("S20"))
    which, floats = among("RubyFloat")
    yield _packed(which, heap.number(floats, "value").view(np.float64).astype("S32"))
    yield _bignums(runtime, *among("RubyBignum"))

    which, ruby_threads = among("RubyThread")
    java_threads = np.array([threads.get(row, -1) for row in ruby_threads.tolist()], np.int32)
    strings = runtime.follow(ruby_threads, "threadImpl.rubyName")
    strings = np.where(strings >= 0, strings, runtime.follow(java_threads, "name"))
    yield _packed(
        which[strings >= 0], np.array([name.encode() for name in runtime.texts(strings[strings >= 0])], "S")
    )


def _strings(runtime: Runtime, which: Array, strings: Array) -> _Texts:
    heap = runtime.heap
    byte_lists = runtime.follow(strings, "value")
    buffers = runtime.follow(byte_lists, "bytes")
    start, capacity = heap.contents(buffers)
    begin, length = heap.number(byte_lists, "begin"), heap.number(byte_lists, "realSize")
    known = (buffers >= 0) & (begin >= 0) & (length >= 0) & (length <= capacity - begin)
    if length[known].sum() > (budget := _MAX_HASHED * heap.file.size):
        ascending = np.sort(length[known])
        known &= length < ascending[np.searchsorted(np.cumsum(ascending), budget, "right")]
    return _Texts(which[known], heap.file.bytes, (start + begin)[known], length[known])


def _bignums(runtime: Runtime, which: Array, rows: Array) -> _Texts:
    heap = runtime.heap
    numbers = runtime.follow(rows, "value")
    start, size = heap.contents(runtime.follow(numbers, "mag"))
    known = (size > 0) & (size <= _MAX_BIGNUM_LENGTH)
    parts = np.column_stack((heap.number(numbers, "signum"), start, size))[known].tolist()
    return _packed(
        which[known], np.array([b"%d" % (sign * heap.file.number(*span)) for sign, *span in parts], "S")
    )


def _packed(which: Array, texts: Array) -> _Texts:
    starts = np.arange(len(texts)) * texts.itemsize
    return _Texts(which, texts.view(np.uint8), starts, np.strings.str_len(texts).astype(np.int64))


@kernel
def _copy_prefixes(
    which: Array, buffer: Array, start: Array, length: Array, offsets: Array, text: Array, hashes: Array
) -> None:
    """Write each prefix to `text` at its offset or, without a `text`, note its size and the value's hash."""
    for index in range(len(which)):
        at, end = start[index], start[index] + length[index]
        out = offsets[which[index]]
        characters = 0
        while at < end and characters < VALUE_PREFIX:
            size = _utf8_size(buffer, at, end)
            if size == 0 and characters + 4 > VALUE_PREFIX:
                break
            if len(text) and size:
                for byte in range(size):
                    text[out + byte] = buffer[at + byte]
            elif len(text):
                text[out], text[out + 1] = 92, 120  # \x, as Ruby shows such a byte
                for place in range(2):
                    digit = buffer[at] >> (4 - 4 * place) & 15
                    text[out + 2 + place] = digit + (48 if digit < 10 else 55)
            at += size or 1
            out += size or 4
            characters += 1 if size else 4
        if not len(text):
            offsets[which[index]] = out
            hashes[which[index]] = hash_bytes(buffer, start[index], end)


@kernel
def _utf8_size(buffer: Array, at: int, end: int) -> int:
    """The size of the character at `at`, or 0 if the bytes there are none."""
    lead = buffer[at]
    if lead < 0x80:
        return 1
    size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    if lead < 0xC2 or lead > 0xF4 or at + size > end:
        return 0
    low = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
    high = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
    for place in range(at + 1, at + size):
        if not low <= buffer[place] <= high:
            return 0
        low, high = 0x80, 0xBF
    return size
