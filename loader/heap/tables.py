"""The tables that every reader fills. Nothing after the readers knows which runtime wrote a dump.

Objects are rows 0 to `objects - 1`. Roots follow as further rows, which exist only as sources of edges.
In a column of codes, -1 means "none".
"""

import json
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from heapgraph.common.private_files import write_private
from heapgraph.loader.heap.columns import Array, Column, ColumnFolder

VALUE_PREFIX = 80  # characters kept of each string
METHOD = "(method)"  # the class name of a method table's entries
CODE = "(code)"  # the class name of compiled code
CALL_CACHE = "(call cache)"
TEXT_TYPES = ("STRING", "SYMBOL")  # as keys, they are spelled by their value
MODULE_TYPES = ("CLASS", "MODULE")
MAX_OBJECTS = 500_000_000  # rows are 32-bit


class Trait(IntEnum):
    """Bits of `HeapTables.traits`."""

    FROZEN = 1
    SHARED = 2  # its content lies in another object
    CONTAINER = 4  # a plain Array or Hash: these may nest a few times in one owner path
    STORAGE = 8  # invisible to Ruby code and part of its owner, like the array inside a Queue
    INTERNAL = 16  # belongs to the VM: code, caches, storage
    CONSTANT = 32  # a class or module that is held under its own name; owner paths start here
    SINGLETON = 64
    ANONYMOUS = 128
    BOOKKEEPING = 256  # grows without being anybody's leak: inline caches, the allocation tracer
    HAS_VALUE = 512  # the value prefix is known


# The traits that an `Object` node has as properties.
OBJECT_FLAGS = (Trait.SHARED, Trait.INTERNAL, Trait.STORAGE, Trait.SINGLETON, Trait.ANONYMOUS)


class Hold(IntEnum):
    """How well an edge explains why its target lives. Owner paths prefer the lower ones."""

    DATA = 0  # an instance variable, element, key, value or constant
    GLOBAL = 1  # out of the root of global variables
    CLOSURE = 2  # out of a Proc, Method or Binding
    VM = 3  # out of another root, a thread or a fiber
    CODE = 4  # to an object's class, or into methods and other parts of the runtime
    FALLBACK = 5  # out of a cache or a conservative stack scan: counts only if nothing else holds the target
    PRESUMED = 6  # out of a root that the dump omits: an owner, but no proof of reachability


class Via(IntEnum):
    """What names an edge, and so what its `edge_argument` is. Only what the dump proves gets a name."""

    UNKNOWN = 0
    NAME = 1  # a code into `Catalog.names`: "@payload", "::CACHE", "$log", ".member", "[:symbol]"
    INDEX = 2  # the array index
    KEY = 3  # the row of the key under which a hash stores the target
    IS_KEY = 4  # the target is a key of the hash
    CLASS = 5  # the target is the source's class


class Site(NamedTuple):
    file: str
    line: int | None
    method: str | None

    @property
    def label(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class Root(NamedTuple):
    name: str  # as the dump has it: "global_tbl"
    label: str  # as it starts a path: "(global variables)"
    kind: str  # as a holder, in plain words: "global variable", "finalizer", "VM"


@dataclass
class Catalog:
    """What the codes in the columns stand for, and what is known of the dump as a whole."""

    runtime: str
    objects: int
    types: list[str]  # in CRuby's words: "OBJECT", "STRING", "ARRAY", "HASH", "CLASS", "DATA", ...
    class_names: list[str]  # distinct and free of addresses; the runtime's own objects are "(in parentheses)"
    roots: list[Root]
    names: list[str] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    class_files: dict[str, str] = field(default_factory=dict)  # where each class's methods are defined
    repaired_lines: int = 0
    skipped_lines: int = 0
    warnings: list[str] = field(default_factory=list)  # whole sentences; shown with every answer
    stable_addresses: bool = True  # whether an address means the same object in the next dump
    partial: bool = False  # the file was cut, and loaded on request
    # What the process said of itself, if anything: pid, time (ISO 8601), ruby_version, gc_count, compact_count.
    process: dict[str, Any] = field(default_factory=dict)
    sites_doubtful: bool = False  # the tracer lost or mixed up sites and generations; a warning says why
    has_lost_records: bool = False  # records were unreadable, or many references lead nowhere


class HeapTables(ColumnFolder):
    """One heap. A reader assigns or appends to every column, then calls `finish`."""

    address = Column(np.uint64)
    type = Column(np.uint8)  # into `Catalog.types`
    class_name = Column(np.int32)  # into `Catalog.class_names`; never a singleton class
    name = Column(np.int32)  # into `Catalog.names`: a class's or module's own name, a Proc's label
    traits = Column(np.uint16)
    bytes = Column(np.int64)
    used_bytes = Column(np.int64)  # like `bytes` without spare capacity, so it grows smoothly
    length = Column(np.int64)  # elements, pairs, or a string's bytes; -1 if it has none
    variations = Column(np.uint8)  # of a class's shape, up to 255; 0 if unknown
    site = Column(np.int32)  # into `Catalog.sites`
    generation = Column(np.int32)  # the GC count at allocation
    value_hash = Column(np.int64)  # of the whole value, or 0; the same for equal values in every dump
    value_offsets = Column(np.int64)  # one more than objects; into `value_text`
    value_text = Column(np.uint8)  # UTF-8, at most VALUE_PREFIX characters each

    edge_offsets = Column(np.int64)  # one more than objects and roots; into the edge columns
    edge_target = Column(np.int32)
    edge_hold = Column(np.uint8)
    edge_via = Column(np.uint8)
    edge_argument = Column(np.int32)

    catalog: Catalog

    def finish(self, catalog: Catalog) -> None:
        self.catalog = catalog
        write_private(self.folder / "catalog.json", json.dumps(vars(catalog)).encode())

    @classmethod
    def open(cls, folder: Path) -> Self:
        tables = cls(folder)
        tables.catalog = catalog = Catalog(**json.loads((folder / "catalog.json").read_bytes()))
        catalog.roots = [Root(*root) for root in catalog.roots]
        catalog.sites = [Site(*site) for site in catalog.sites]
        return tables


def permanent_classes(tables: HeapTables) -> Array:
    """A mask of the classes that the VM holds for ever. The graph has no `.class` edges to them."""
    codes = [
        code
        for code, name in enumerate(tables.catalog.names)
        if name in ("Array", "Hash", "String", "Symbol")
    ]
    is_permanent: Array = np.isin(tables.name, codes) & (tables.traits & Trait.CONSTANT.value != 0)
    return is_permanent
