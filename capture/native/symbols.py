"""Names the places in an ELF library."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path, PurePosixPath

import pycxxfilt
from elftools.common.exceptions import DWARFError, ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

# What compilers add to the names of a function's copies and parts, and Rust's hash.
_COPY_SUFFIX = re.compile(r"\.(constprop|isra|part|cold|lto_priv|llvm)\b.*")
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}$")


class Library:
    """The function names of a shared library; none if it cannot be read."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._segments: list[tuple[int, int]] = []  # where each starts in the file, and in memory
        self._functions: list[tuple[int, int, str]] = []  # start, end and name
        with self._opened() as elf:
            if elf:
                self._segments = sorted(
                    (each["p_offset"], each["p_vaddr"]) for each in elf.iter_segments("PT_LOAD")
                )
                self._functions = sorted(
                    (symbol["st_value"], symbol["st_value"] + symbol["st_size"], symbol.name)
                    for table in elf.iter_sections()
                    if isinstance(table, SymbolTableSection)
                    for symbol in table.iter_symbols()
                    if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_size"]
                )
        self.names = {name for _, _, name in self._functions}
        self.is_extension = f"Init_{file.stem}" in self.names
        self.line = cache(self._line)

    def address(self, offset: int) -> int:
        """What symbols, debug information and addr2line call that offset in the file."""
        start, address = max((each for each in self._segments if each[0] <= offset), default=(0, 0))
        return offset - start + address

    def function(self, address: int) -> str | None:
        """The symbol must cover the address: in a stripped library the nearest symbol is some other function's."""
        at = bisect_right(self._functions, address, key=lambda function: function[0]) - 1
        return self._functions[at][2] if at >= 0 and address < self._functions[at][1] else None

    def _line(self, address: int) -> str | None:
        with self._opened() as elf, suppress(ELFError, DWARFError):
            if elf and elf.has_dwarf_info(strict=True):
                dwarf = elf.get_dwarf_info()
                ranges = dwarf.get_aranges()
                offset = ranges.cu_offset_at_addr(address) if ranges else None
                for unit in dwarf.iter_CUs() if offset is None else [dwarf.get_CU_at(offset)]:
                    if not (program := dwarf.line_program_for_CU(unit)):
                        continue
                    states = (entry.state for entry in program.get_entries() if entry.state)
                    for state, following in pairwise(states):
                        if not state.end_sequence and state.address <= address < following.address:
                            # DWARF numbers files from 1 before version 5.
                            file = program["file_entry"][state.file - (program["version"] < 5)]
                            return f"{PurePosixPath(file.name.decode(errors='replace')).name}:{state.line}"
        return None

    @contextmanager
    def _opened(self) -> Iterator[ELFFile | None]:
        try:
            elf = ELFFile.load_from_path(str(self._file))
        except (OSError, ELFError):
            yield None
        else:
            with elf:
                yield elf


def library_at(file: Path) -> Library:
    """Each dump of a hunt has the same libraries, and reading one may take a second."""
    try:
        return _library(file, file.stat().st_mtime_ns)
    except OSError:
        return Library(file)


@lru_cache(maxsize=256)
def _library(file: Path, _modified: int) -> Library:
    return Library(file)


@cache
def demangled(symbol: str) -> str:
    """As the function is called in its source, be that C, C++ or Rust."""
    name = _COPY_SUFFIX.sub("", symbol)
    with suppress(ValueError):
        return _RUST_HASH.sub("", pycxxfilt.demangle(name) or name)
    return name
