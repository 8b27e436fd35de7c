"""What a process says of its own memory. database/schema.py describes each figure."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self


@dataclass(frozen=True)
class MemoryFigures:
    """Sizes are in bytes. A figure is None where it could not be had."""

    rss_bytes: int | None = None
    private_bytes: int | None = None
    anonymous_bytes: int | None = None
    swap_bytes: int | None = None
    library_data_bytes: int | None = None
    stack_bytes: int | None = None
    jit_code_bytes: int | None = None
    jit_data_bytes: int | None = None
    jit_flushes: int | None = None  # a count
    heap_page_size: int | None = None
    heap_page_bytes: int | None = None
    slot_bytes: int | None = None
    transient_heap_bytes: int | None = None
    transient_resident_bytes: int | None = None
    malloc_used_bytes: int | None = None
    malloc_free_bytes: int | None = None
    allocator: str | None = None
    # These need a dump.
    content_bytes: int | None = None
    tracer_table_bytes: int | None = None
    tracer_record_bytes: int | None = None
    tracer_freed_bytes: int | None = None

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """The entries of `values` that are valid memory figures."""
        return cls(
            **{
                each.name: values[each.name]
                for each in fields(cls)
                if _is_sound(each.name, values.get(each.name))
            }
        )

    def known(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


def _is_sound(name: str, value: Any) -> bool:
    if name == "allocator":
        return value in ("glibc", "jemalloc")
    return type(value) is int and 0 <= value < 1 << 62
