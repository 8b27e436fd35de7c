"""Some thousands of a heap's objects, with the references between them and sums of all that is left out."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reference:
    object: int  # the position of its other end
    via: str | None  # its name


@dataclass(frozen=True)
class Remainder:
    """Objects that an extracted object dominates directly, and that are not in the extract."""

    class_name: str | None  # None for the sum of the smaller classes
    objects: int
    retained_bytes: int


@dataclass(frozen=True)
class ExtractedObject:
    """`retained_bytes` is `bytes`, and those of the objects that it dominates and of its `remainder`."""

    address: str | None  # None for a root, and for the whole heap
    label: str
    class_name: str
    length: int | None
    value: str | None  # a string's start, or a block's label
    site: str | None
    bytes: int
    retained_bytes: int
    retained_objects: int
    dominator: Reference | None  # None if that is not in the extract. It has no name unless it refers to this
    owner: Reference | None  # None where a path starts, and beyond the extract
    remainder: list[Remainder]  # largest first
    holders: list[Reference]  # the owner first
    holder_count: int  # of all reachable objects that refer to it
    shared: list[Reference]  # to objects that it does not dominate, since others hold them too
    shared_count: int


@dataclass(frozen=True)
class Start:
    """Where the objects are that a part of the report speaks of."""

    name: str  # a suspect's fingerprint, or a path
    objects: list[int]


@dataclass(frozen=True)
class HeapExtract:
    dump: str
    file: str  # to give to a command
    time: str | None
    objects: list[ExtractedObject]  # the first stands for the whole heap
    starts: list[Start]
