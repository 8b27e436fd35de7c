"""Turns a CRuby dump's records into the common tables."""

import shutil

import numpy as np

from heapgraph.common.errors import DumpError
from heapgraph.loader.heap.columns import Array, Vocabulary
from heapgraph.loader.heap.namespaces import mark_constants
from heapgraph.loader.heap.tables import Catalog, HeapTables, Hold, Root, Site, Trait
from heapgraph.loader.kernels.grouping import KeyIndex, pair_codes
from heapgraph.loader.readers.cruby import (
    agent_objects,
    code,
    definitions,
    kinds,
    process_memory,
    sidecar,
    site_doubts,
    stack_roots,
)
from heapgraph.loader.readers.cruby.classes import Classes
from heapgraph.loader.readers.cruby.edges import Arrangement, append_root, write_edges
from heapgraph.loader.readers.cruby.records import SLOT_BYTES, Records, appended_dumps
from heapgraph.loader.readers.cruby.references import References
from heapgraph.loader.readers.cruby.scanner import Field
from heapgraph.loader.readers.cruby.superclasses import name_superclasses
from heapgraph.loader.readers.source import Source

_BYTES_PER_ELEMENT = {"STRING": 1, "ARRAY": 8, "HASH": 24}
_ARRANGEMENTS = {
    "OBJECT": Arrangement.VARIABLES,
    "ARRAY": Arrangement.ARRAY,
    "HASH": Arrangement.HASH,
    "SYMBOL": Arrangement.KEY,
}
_MAX_TYPES = 256
# A dump leaves out its own output buffer and file.
_USUAL_DANGLING_REFERENCES = 20


def read(source: Source, tables: HeapTables) -> None:
    scratch = tables.folder / "records"
    scratch.mkdir()
    records = Records(scratch, source, tables)
    records.collect()
    if records.unreadable.total() > records.count:
        raise DumpError(
            f"In most records of {source.name}, {records.unreadable.most_common(1)[0][0]}.",
            "Another tool has rewritten it. Load the file as Ruby wrote it.",
        )
    if not records.count:
        raise DumpError(f"{source.name} has no objects in it.", "Take the dump with ObjectSpace.dump_all.")
    builder = _Builder(source, records, tables)
    tables.finish(builder.build())
    class_row, threads, slots = builder.heap.class_row, builder.threads(), builder.slots()
    superclasses = builder.classes.links
    del builder  # its references are as large as the edges
    shutil.rmtree(scratch)
    mark_constants(tables)
    beside = sidecar.apply(source.sidecar, tables) if source.sidecar else sidecar.NO_SIDECAR
    name_superclasses(tables, superclasses)
    agent_objects.restore_threads(tables, threads, beside.forking_thread)
    if beside.stack_roots:
        stack_roots.restore(tables, *beside.stack_roots)
    agent_objects.set_aside(tables, beside.agent_threads, beside.witnesses)
    process_memory.note(tables, slots, beside.header)
    site_doubts.note(tables, class_row, beside.header)


class _Builder:
    def __init__(self, source: Source, records: Records, tables: HeapTables) -> None:
        self.records, self.tables = records, tables
        self.names: Vocabulary[str] = Vocabulary()
        self.class_names: Vocabulary[str] = Vocabulary()
        self.types: Vocabulary[str] = Vocabulary()

        index = KeyIndex(tables.address)
        if index.duplicates:
            raise appended_dumps(source)
        offsets = np.concatenate(([0], np.cumsum(records.reference_count, dtype=np.int64)))
        self.heap = References(offsets, index.find(records.references), index.find(records.class_address))
        self.roots = {name: index.find(np.concatenate(parts)) for name, parts in records.roots.items()}
        rows, modules = records.modules()
        superclasses = index.find(modules[:, Field.SUPERCLASS])
        self.classes = Classes(rows, modules, superclasses, records.texts.words, self.heap)

        # Objects of one type and detail, with or without a class, are all treated alike.
        self.kind_code, type_codes, details = pair_codes(
            records.type * 2 + (records.class_address != 0), records.detail
        )
        words = records.texts.words
        self.kind_words = [
            (words[type_code // 2], words[detail] if detail >= 0 else None, bool(type_code % 2))
            for type_code, detail in zip(type_codes.tolist(), details.tolist(), strict=True)
        ]
        self.kinds = [kinds.kind_of(*kind) for kind in self.kind_words]
        type_of_kind = [self.types.code(type_name) for type_name, _, _ in self.kind_words]
        if len(self.types.words) > _MAX_TYPES:
            raise DumpError(
                f"{source.name} has more types of record than Ruby has.", "Check that it is a heap dump."
            )
        tables.type = np.array(type_of_kind, np.uint8)[self.kind_code]

    def build(self) -> Catalog:
        self._write_class_names()
        self._write_traits_and_names()
        self._write_used_bytes()
        hold = np.array([kind.hold for kind in self.kinds], np.uint8)[self.kind_code]
        write_edges(self.tables, self.records, self.heap, self._layouts(), hold, self.names)
        definitions.find(self.tables, self.records, self.heap, self._is_a, self.names.words)
        return Catalog(
            runtime="cruby",
            objects=self.records.count,
            types=self.types.words,
            class_names=self.class_names.words,
            roots=self._write_roots(),
            names=self.names.words,
            sites=self._write_sites(),
            class_files=self._class_files(),
            repaired_lines=self.records.repaired_lines,
            skipped_lines=self.records.skipped_lines,
            warnings=self.records.warnings + (dangling := self._dangling_warnings()),
            has_lost_records=self.records.has_damaged_lines or bool(self.records.unreadable or dangling),
            partial=self.records.partial,
        )

    def threads(self) -> Array:
        return np.flatnonzero(self._is_a("VM/thread"))

    def slots(self) -> process_memory.Slots:
        has_stack = self._is_a("VM/thread") | self._is_a("fiber")
        return process_memory.Slots(
            np.array(self.records.slot_size),
            self._is_a(kinds.TRACER_STRUCT),
            self._is_a("T_IMEMO/iseq") | self._is_a("ObjectSpace::InternalObjectWrapper"),
            has_stack,
        )

    def _is_a(self, word: str) -> Array:
        return np.array([word in kind[:2] for kind in self.kind_words])[self.kind_code]

    def _write_class_names(self) -> None:
        named_by_class = np.array([kind.class_name is None for kind in self.kinds])[self.kind_code]
        codes, kind_codes, class_rows = pair_codes(
            self.kind_code, np.where(named_by_class, self.heap.class_row, -1)
        )
        names = [
            self.kinds[kind].class_name
            or self.classes.instance_name(row)
            or kinds.unresolved_class_name(self.kind_words[kind][0])
            for kind, row in zip(kind_codes.tolist(), class_rows.tolist(), strict=True)
        ]
        self.tables.class_name = np.array([*map(self.class_names.code, names)], np.int32)[codes]

    def _write_traits_and_names(self) -> None:
        tables = self.tables
        traits = tables.traits | np.array([kind.traits for kind in self.kinds], np.uint16)[self.kind_code]
        # Ruby 3.2 and later leave out the value of an empty string.
        traits[self._is_a("STRING") & (tables.length == 0)] |= Trait.HAS_VALUE.value
        traits[self._shared_storage(traits)] |= Trait.STORAGE.value
        name = np.full(len(traits), -1, np.int32)
        own_names = self.classes.own_names()
        name[list(own_names)] = [self.names.code(own_name) for own_name, _ in own_names.values()]
        traits[list(own_names)] |= np.array([own_traits for _, own_traits in own_names.values()], np.uint16)
        tables.traits = traits
        for procs, label in code.block_labels(tables, self.heap, self._is_a):
            name[procs] = self.names.code(label)
        tables.name = name

    def _shared_storage(self, traits: Array) -> Array:
        """The strings and arrays that exist only to hold the content of shared ones."""
        _, backing = self.heap.of_all(np.flatnonzero(traits & Trait.SHARED.value))
        rows, sharers = np.unique(backing, return_counts=True)
        is_content = (self._is_a("STRING") | self._is_a("ARRAY"))[rows]
        return rows[is_content & (sharers == self._referrers()[rows])]  # type: ignore[no-any-return]

    def _referrers(self) -> Array:
        counts = np.zeros(self.records.count + 1, np.int32)  # the last one takes the dangling references
        for targets in (self.heap.targets, *self.roots.values()):
            np.add.at(counts, targets, np.int32(1))
        return counts[:-1]

    def _write_used_bytes(self) -> None:
        traits, length = self.tables.traits, self.tables.length
        per_element = np.array([_BYTES_PER_ELEMENT.get(kind[0], 0) for kind in self.kind_words], np.int8)
        per_element = per_element[self.kind_code]
        used = np.maximum(length, 0)
        used *= per_element
        used[traits & Trait.SHARED.value != 0] = 0
        used += SLOT_BYTES
        np.copyto(used, self.tables.bytes, where=per_element == 0)
        used[traits & Trait.BOOKKEEPING.value != 0] = 0
        self.tables.used_bytes = used

    def _layouts(self) -> Array:
        def layout_of(type_name: str, detail: str | None, kind: kinds.RecordKind) -> Arrangement:
            if (type_name, detail) == ("IMEMO", "fields"):
                return Arrangement.FIELDS
            return (
                Arrangement.CODE
                if kind.hold >= Hold.CODE
                else _ARRANGEMENTS.get(type_name, Arrangement.OTHER)
            )

        of_kind = [
            layout_of(*words[:2], kind) for words, kind in zip(self.kind_words, self.kinds, strict=True)
        ]
        layout: Array = np.array(of_kind, np.uint8)[self.kind_code]
        layout[self._is_a("STRING") & (self.tables.traits & Trait.FROZEN.value != 0)] = Arrangement.KEY
        return layout

    def _write_roots(self) -> list[Root]:
        roots = []
        for name in sorted(self.roots):
            root, hold = kinds.root_of(name)
            append_root(self.tables, self.roots[name][self.roots[name] >= 0], hold)
            roots.append(root)
        if roots and "finalizers" not in self.roots and len(lists := self._finalizer_lists()):
            append_root(self.tables, lists, Hold.PRESUMED)
            roots.append(kinds.PRESUMED_FINALIZERS)
        return roots

    def _finalizer_lists(self) -> Array:
        """Each object's finalizers lie in a hidden array, which nothing in the dump refers to."""
        hidden = self._is_a("ARRAY") & (self.records.class_address == 0)
        lists, held = self.heap.of_all(np.flatnonzero(hidden & (self._referrers() == 0)))
        is_callable = (self._is_a("proc") | self._is_a("method") | self._is_a("OBJECT"))[held]
        return np.setdiff1d(lists, lists[~is_callable])

    def _write_sites(self) -> list[Site]:
        records = self.records
        places, files, methods = pair_codes(records.file, records.method)
        codes, places, lines = pair_codes(places, records.line)
        words = records.texts.words
        sites: Vocabulary[Site] = Vocabulary()
        site_of_code = [
            sites.code(Site(words[file], line or None, words[method] if method >= 0 else None))
            if file >= 0
            else -1
            for file, line, method in zip(
                files[places].tolist(), lines.tolist(), methods[places].tolist(), strict=True
            )
        ]
        self.tables.site = np.array(site_of_code, np.int32)[codes]
        return sites.words

    def _class_files(self) -> dict[str, str]:
        classes = np.unique(self.heap.class_row[self._is_a("OBJECT") | self._is_a("STRUCT")])
        classes = classes[classes >= 0]
        files = code.class_files(self.tables, self.heap, self._is_a, classes)
        # Prefer the file in which tracing saw the class being made to the files of its methods.
        traced = zip(classes.tolist(), self.records.file[classes].tolist(), strict=True)
        files.update({row: self.records.texts.words[file] for row, file in traced if file >= 0})
        return {name: file for row, file in files.items() if (name := self.classes.instance_name(row))}

    def _dangling_warnings(self) -> list[str]:
        dangling = sum(int(np.count_nonzero(held < 0)) for held in (self.heap.targets, *self.roots.values()))
        if not self.roots or self.records.partial or dangling <= _USUAL_DANGLING_REFERENCES:
            return []
        return [
            f"{dangling:,} references point to objects that the file lacks. It was cut at the end of a line, "
            "or other threads ran while it was written, so counts and retained sizes may be too low."
        ]
