"""The report's extracts of heaps: the data for `explorer.js`, and the links that open it."""

import shlex
from collections.abc import Sequence
from typing import Any

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from heapgraph.cli.render.report.words import utc
from heapgraph.cli.render.words import quoted, safe, short_site
from heapgraph.common.heap_extract import ExtractedObject, HeapExtract, Reference
from heapgraph.common.notation import of_length
from heapgraph.diagnosis.report import Holder

_VALUE_CHARACTERS = 60


class Explorer:
    def __init__(self, heaps: Sequence[HeapExtract]) -> None:
        self._heaps = heaps
        self._numbers: dict[str | None, int] = {heap.dump: number for number, heap in enumerate(heaps)}
        self._positions = [
            {each.address or each.label: at for at, each in enumerate(heap.objects)} for heap in heaps
        ]
        self._texts: dict[str, int] = {"": 0}

    def top(self, dump: str | None) -> str | None:
        """Like the next two, it gives the target of a link, or nothing where the page lacks the object."""
        return f"#heap-{self._numbers[dump]}-0" if dump in self._numbers else None

    def holder(self, dump: str | None, holder: Holder) -> str | None:
        """Where the VM holds the objects, the path is a root's label."""
        number = self._numbers.get(dump)
        at = None if number is None else self._positions[number].get(holder.address or holder.path)
        return None if at is None else f"#heap-{number}-{at}"

    def starts(self, dump: str | None, name: str | None) -> list[tuple[str, ExtractedObject]]:
        """Each target with its object."""
        return [
            (f"#heap-{number}-{at}", heap.objects[at])
            for number, heap in enumerate(self._heaps)
            for start in heap.starts
            if (heap.dump, start.name) == (dump, name)
            for at in start.objects
        ]

    def data(self) -> Markup:
        """Objects are arrays, and texts are numbers into one list, which takes a third of the room."""
        heaps = [
            {
                "dump": safe(heap.dump),
                "file": safe(shlex.quote(heap.file)),
                "time": heap.time and safe(utc(heap.time)),
                "objects": [*map(self._packed, heap.objects)],
            }
            for heap in self._heaps
        ]
        return htmlsafe_json_dumps({"heaps": heaps, "texts": list(self._texts)}, separators=(",", ":"))

    def _packed(self, each: ExtractedObject) -> list[Any]:
        """In the order in which `explorer.js` unpacks them."""
        is_module = each.label != each.class_name
        is_block = each.class_name == "Proc"
        value = each.value and (each.value if is_block else quoted(each.value, _VALUE_CHARACTERS))
        return [
            each.address or 0,
            self._text(each.label),
            self._text(
                each.class_name.lower() if is_module else value or of_length(each.length, each.class_name)
            ),
            self._text(short_site(each.site or "")),
            *(each.bytes, each.retained_bytes, each.retained_objects),
            *(self._references([above] if above else []) for above in (each.dominator, each.owner)),
            [[self._text(part.class_name), part.objects, part.retained_bytes] for part in each.remainder],
            *(self._references(each.holders), each.holder_count),
            *(self._references(each.shared), each.shared_count),
        ]

    def _references(self, references: list[Reference]) -> list[list[int]]:
        return [[each.object, self._text(each.via)] for each in references]

    def _text(self, text: str | None) -> int:
        return self._texts.setdefault(safe(text or "").strip(), len(self._texts))
