"""Another process's memory, and the symbols that its programs and libraries export."""

import os
import struct
from collections.abc import Iterator
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from elftools.elf.hash import GNUHashTable

_ELF_64 = b"\x7fELF\x02"
_X86_64 = 62
_PT_LOAD, _PT_DYNAMIC = 1, 2
_DT_STRTAB, _DT_SYMTAB, _DT_GNU_HASH = 5, 6, 0x6FFFFEF5
_SYMBOL = "<I2xHQQ"  # name, section, value, size


class Mapping(NamedTuple):
    addresses: range
    access: str
    offset: int
    path: str


class AddressSpace:
    """Once the process has ended or become another program, every access raises ProcessLookupError."""

    def __init__(self, pid: int) -> None:
        self._file = Path(f"/proc/{pid}/mem").open("r+b", buffering=0)  # noqa: SIM115 (see `close`)
        lines = os.fsdecode(Path(f"/proc/{pid}/maps").read_bytes()).split("\n")[:-1]
        self.mappings = [_mapping(line) for line in lines]

    def read(self, address: int, size: int) -> bytes:
        """Up to the first address that is not mapped."""
        try:
            data = os.pread(self._file.fileno(), size, address)
        except OSError:
            return b""
        if not data:
            raise ProcessLookupError
        return data

    def unpack(self, layout: str, address: int) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(address, struct.calcsize(layout)))

    def words(self, address: int, size: int) -> list[int]:
        data = self.read(address, size)
        return list(struct.unpack_from(f"<{len(data) // 8}Q", data))

    def text(self, address: int, size: int) -> str:
        return self.read(address, size).partition(b"\0")[0].decode(errors="replace")

    def write(self, address: int, data: bytes) -> None:
        if os.pwrite(self._file.fileno(), data, address) != len(data):
            raise ProcessLookupError

    def close(self) -> None:
        self._file.close()


class LoadedObject:
    """An ELF file as it lies in memory. The file itself may be in a container, or gone since an upgrade."""

    def __init__(self, memory: AddressSpace, start: Mapping) -> None:
        self._memory = memory
        self._code = [
            each.addresses for each in memory.mappings if each.path == start.path and "x" in each.access
        ]
        self._bias = 0
        self._tables: dict[int, int] = {}
        base = start.addresses.start
        magic, machine, offset, headers = memory.unpack("<5s13xH12xQ16xH", base)
        if (magic, machine) != (_ELF_64, _X86_64):
            return
        # Each is a type, an address and a size.
        segments = [memory.unpack("<I12xQ16xQ8x", base + offset + 56 * index) for index in range(headers)]
        self._bias = base - min(address for kind, address, _ in segments if kind == _PT_LOAD)
        for kind, address, size in segments:
            if kind == _PT_DYNAMIC:
                entries = struct.iter_unpack("<QQ", memory.read(self._bias + address, size))
                # glibc has relocated these addresses, and musl has not.
                self._tables = {
                    tag: value if value >= base else value + self._bias
                    for tag, value in takewhile(lambda entry: entry[0], entries)
                }

    def __contains__(self, address: int) -> bool:
        """Whether the address is of its code."""
        return any(address in addresses for addresses in self._code)

    def symbol(self, name: str) -> range | None:
        """The addresses of a function or variable that it defines."""
        for index in self._candidates(name):
            entry = self._tables[_DT_SYMTAB] + struct.calcsize(_SYMBOL) * index
            name_offset, section, value, size = self._memory.unpack(_SYMBOL, entry)
            if section and self._memory.text(self._tables[_DT_STRTAB] + name_offset, len(name) + 1) == name:
                return range(self._bias + value, self._bias + value + size)
        return None

    def _candidates(self, name: str) -> Iterator[int]:
        """The symbols in the name's bucket of the GNU hash table."""
        if not (table := self._tables.get(_DT_GNU_HASH)):
            return
        bucket_count, first_hashed, filter_words = self._memory.unpack("<3I", table)
        buckets = table + 16 + 8 * filter_words
        [first] = self._memory.unpack("<I", buckets + 4 * (GNUHashTable.gnu_hash(name) % bucket_count))
        if first < first_hashed:
            return
        for index in count(first):
            yield index
            [link] = self._memory.unpack("<I", buckets + 4 * (bucket_count + index - first_hashed))
            if link & 1:
                return


def _mapping(line: str) -> Mapping:
    addresses, access, offset, _, _, *path = line.split(maxsplit=5)
    start, end = (int(each, 16) for each in addresses.split("-"))
    return Mapping(range(start, end), access, int(offset, 16), "".join(path))
