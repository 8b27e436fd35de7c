"""Collects a dump's records into columns, block by block, with addresses still unresolved."""

import json
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from heapgraph.common.errors import DumpError
from heapgraph.loader.heap.columns import Array, Column, ColumnFolder, Vocabulary
from heapgraph.loader.heap.tables import MAX_OBJECTS, HeapTables, Trait
from heapgraph.loader.kernels.parallel import in_parallel
from heapgraph.loader.readers.cruby import blocks
from heapgraph.loader.readers.cruby.repair import Repairer, is_record
from heapgraph.loader.readers.cruby.scanner import TEXT_FIELDS, Field, Scan, scan
from heapgraph.loader.readers.cruby.spelling import odd_field, respelled
from heapgraph.loader.readers.source import Source

SLOT_BYTES = 40  # the smallest slot, and the only size before Ruby 3.2


class Records(ColumnFolder):
    """What the reader needs beyond the final tables. Text columns hold codes into `texts`."""

    type = Column(np.int32)
    detail = Column(np.int32)
    name = Column(np.int32)
    class_address = Column(np.uint64)
    default_address = Column(np.uint64)
    shape = Column(np.int32)  # TOO_COMPLEX where the shape has no names
    file = Column(np.int32)
    line = Column(np.int32)
    method = Column(np.int32)
    slot_size = Column(np.uint16)
    reference_count = Column(np.int32)
    references = Column(np.uint64)

    TOO_COMPLEX = -2

    def __init__(self, folder: Path, source: Source, tables: HeapTables) -> None:
        super().__init__(folder)
        self.texts: Vocabulary[str] = Vocabulary()
        self.count = 0
        self.roots: dict[str, list[Array]] = {}
        self.repaired_lines = 0
        self.skipped_lines = 0
        self.warnings: list[str] = []
        self.partial = False
        self.has_damaged_lines = False
        self.unreadable: Counter[str] = Counter()  # whole records that were skipped, by cause
        self._shapes: list[Array] = []
        self._modules: list[Array] = []
        self._module_rows: list[Array] = []
        self._source = source
        self._tables = tables
        self._value_bytes = 0
        self._first_vm_root: int | None = None

    def collect(self) -> None:
        self._tables.append("value_offsets", np.zeros(1))
        head = blocks.skip_byte_order_mark(self._source)
        if blocks.is_document(head):
            for block in blocks.document_blocks(self._source, head, self.warnings):
                self._add_json(block)
            self.partial = bool(self.warnings)
        else:
            self._collect_lines()
        self.warnings += [
            f"{count:,} records were skipped because {cause}. What only they hold counts as unreachable."
            for cause, count in self.unreadable.items()
        ]

    def shapes(self) -> Array:
        """The SHAPE records, as rows of the scanner's matrix."""
        return np.concatenate(self._shapes)

    def modules(self) -> tuple[Array, Array]:
        """The rows of all classes, modules and included modules, and their records."""
        return np.concatenate(self._module_rows), np.concatenate(self._modules)

    def _collect_lines(self) -> None:
        repairer = Repairer()
        lines = last_good_line = 0
        for result in in_parallel(partial(scan, escaped=False), blocks.line_blocks(self._source)):
            self._add(result, escaped=False)
            recovered = [repairer.take(lines + 1 + index, line) for index, line in result.rejected]
            if any(recovered):
                self._add_json(blocks.encode(filter(None, recovered)), is_respelled=True)
            if result.last_record_line >= 0:
                last_good_line = lines + 1 + result.last_record_line
            lines += result.lines
            repairer.check_noise(self._source.name, lines)
        repairer.give_up()
        self.repaired_lines += repairer.repaired
        self.skipped_lines += repairer.skipped
        damaged = repairer.damaged
        if len(damaged) > max(self.count, 1):
            raise DumpError(
                f"Most records of {self._source.name} are not valid JSON, the first on line {damaged[0]:,}.",
                "Another tool has rewritten it. Load the file as Ruby wrote it.",
            )
        if damaged and damaged[-1] > max(last_good_line, repairer.last_record_line):
            self.warnings.append(self._source.cut(f"in the middle of line {damaged.pop():,}"))
            self.partial = True
        if damaged:
            self.has_damaged_lines = True
            self.warnings.append(
                f"{len(damaged):,} damaged records were skipped, the first on line {damaged[0]:,}. "
                "What only they hold counts as unreachable."
            )

    def _add_json(self, block: bytes, is_respelled: bool = False) -> None:
        result = scan(block, escaped=True)
        self._add(result, escaped=True)
        rejected = [found for _, line in result.rejected if is_record(found := json.loads(line))]
        self.skipped_lines += len(result.rejected) - len(rejected)
        if is_respelled:
            self.skipped_lines += len(rejected)
            self.unreadable.update(odd_field(each) for each in rejected if str(each["type"]).isupper())
        elif rejected:
            self._add_json(blocks.encode(map(respelled, rejected)), is_respelled=True)

    def _add(self, result: Scan, escaped: bool) -> None:
        records, references, value_text = result.records, result.references, result.value_text
        self._translate_texts(result, escaped)
        kind = records[:, Field.TYPE]
        is_root = kind == self.texts.code("ROOT")
        is_shape = kind == self.texts.code("SHAPE")
        is_free = kind == self.texts.code("NONE")
        is_object = ~(is_root | is_shape | is_free) & (records[:, Field.ADDRESS] != 0)
        self._shapes.append(records[is_shape])
        if not is_object.all():
            self._add_roots(records, references, is_root, np.cumsum(is_object))
            self.skipped_lines += int(np.count_nonzero(~(is_object | is_root | is_shape | is_free)))
            references = references[np.repeat(is_object, records[:, Field.REFERENCES])]
            value_text = value_text[np.repeat(is_object, np.maximum(records[:, Field.VALUE] - 1, 0))]
            records = records[is_object]
        self.append("references", references)
        self._tables.append("value_text", value_text)
        self._add_objects(records)

    def _translate_texts(self, result: Scan, escaped: bool) -> None:
        """Replace the block's own text codes by the dump's."""
        words = [
            json.loads(b'"%b"' % raw) if escaped else raw.decode(errors="replace") for raw in result.texts
        ]
        codes = result.records[:, :TEXT_FIELDS]
        not_utf8 = [
            code for code, raw in enumerate(result.texts) if not escaped and words[code].encode() != raw
        ]
        if not_utf8:
            self.repaired_lines += int(np.count_nonzero(np.isin(codes, not_utf8).any(axis=1)))
        codes[:] = np.array([*map(self.texts.code, words), -1])[codes]

    def _add_roots(self, records: Array, references: Array, is_root: Array, objects_before: Array) -> None:
        ends = np.cumsum(records[:, Field.REFERENCES])
        for row in np.flatnonzero(is_root & (records[:, Field.DETAIL] >= 0)):
            name = self.texts.words[records[row, Field.DETAIL]]
            held = references[ends[row] - records[row, Field.REFERENCES] : ends[row]]
            self.roots.setdefault(name, []).append(held.copy())
            if name == "vm":
                position = self.count + int(objects_before[row])
                if self._first_vm_root not in (None, position):
                    raise appended_dumps(self._source)
                self._first_vm_root = position

    def _add_objects(self, records: Array) -> None:
        fields = np.ascontiguousarray(records.T)
        is_module = np.isin(fields[Field.TYPE], [self.texts.code(t) for t in ("CLASS", "MODULE", "ICLASS")])
        self._modules.append(records[is_module])
        self._module_rows.append(self.count + np.flatnonzero(is_module))
        self.count += len(records)
        if self.count > MAX_OBJECTS:
            raise DumpError(
                f"{self._source.name} has over {MAX_OBJECTS:,} objects, the limit for one dump.",
                "Take the dump earlier in the life of the process.",
            )
        value_ends = self._value_bytes + np.cumsum(np.maximum(fields[Field.VALUE] - 1, 0))
        self._value_bytes = int(value_ends[-1]) if len(value_ends) else self._value_bytes
        traits = (
            fields[Field.FROZEN] * Trait.FROZEN.value
            | fields[Field.SHARED] * Trait.SHARED.value
            | (fields[Field.VALUE] > 0) * Trait.HAS_VALUE.value
        )
        final = {
            "address": fields[Field.ADDRESS].view(np.uint64),
            "bytes": np.maximum(fields[Field.MEMSIZE], 0),
            "length": fields[Field.LENGTH],
            "generation": fields[Field.GENERATION],
            "variations": np.clip(fields[Field.VARIATIONS], 0, 255),
            "traits": traits,
            "value_hash": fields[Field.VALUE_HASH],
            "value_offsets": value_ends,
        }
        for column, values in final.items():
            self._tables.append(column, values)
        unresolved = {
            "type": fields[Field.TYPE],
            "detail": fields[Field.DETAIL],
            "name": fields[Field.NAME],
            "class_address": fields[Field.CLASS].view(np.uint64),
            "default_address": fields[Field.DEFAULT].view(np.uint64),
            "shape": np.where(fields[Field.TOO_COMPLEX], self.TOO_COMPLEX, fields[Field.SHAPE]),
            "slot_size": np.clip(fields[Field.SLOT_SIZE], SLOT_BYTES, 0xFFFF),
            "file": fields[Field.FILE],
            "line": fields[Field.LINE],
            "method": fields[Field.METHOD],
            "reference_count": fields[Field.REFERENCES],
        }
        for column, values in unresolved.items():
            self.append(column, values)


def appended_dumps(source: Source) -> DumpError:
    return DumpError(
        f"{source.name} holds more than one dump. Nothing was loaded.",
        'Write each dump to a file of its own, or split this one at its "root":"vm" lines.',
    )
