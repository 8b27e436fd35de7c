"""What each kind of CRuby record is, in plain words, and how its references count."""

from typing import NamedTuple

from heapgraph.common.notation import TRACER
from heapgraph.loader.heap.tables import CALL_CACHE, CODE, METHOD, Hold, Root, Trait


class RecordKind(NamedTuple):
    class_name: str | None  # None where the record's class gives the name
    traits: int
    hold: Hold  # of its references


TRACER_STRUCT = "ObjectTracing/allocation_info_tracer"

_STORAGE = Trait.INTERNAL | Trait.STORAGE
_CACHE = Trait.INTERNAL | Trait.BOOKKEEPING
_CLOSURE = RecordKind(None, 0, Hold.CLOSURE)
_RUNNING = RecordKind(None, 0, Hold.VM)
_VARIABLES = RecordKind("(closure variables)", _STORAGE, Hold.DATA)
_CALL_CACHE = RecordKind(CALL_CACHE, _CACHE, Hold.FALLBACK)
_CODE = RecordKind(CODE, Trait.INTERNAL, Hold.CODE)

_BY_DETAIL = {
    ("IMEMO", "callcache"): _CALL_CACHE,
    ("IMEMO", "callinfo"): _CALL_CACHE,
    ("IMEMO", "constcache"): RecordKind("(constant cache)", _CACHE, Hold.FALLBACK),
    ("IMEMO", "cref"): RecordKind("(lexical scope)", Trait.INTERNAL, Hold.CODE),
    ("IMEMO", "env"): _VARIABLES,
    ("IMEMO", "fields"): RecordKind("(instance variables)", _STORAGE, Hold.DATA),
    ("IMEMO", "iseq"): _CODE,
    ("IMEMO", "ment"): RecordKind(METHOD, Trait.INTERNAL, Hold.CODE),
    ("DATA", TRACER_STRUCT): RecordKind(TRACER, _CACHE, Hold.CODE),
    ("DATA", "VM"): RecordKind(None, Trait.BOOKKEEPING, Hold.VM),
    ("DATA", "VM/cc_table"): _CALL_CACHE,
    ("DATA", "VM/env"): _VARIABLES,
    ("DATA", "VM/thread"): _RUNNING,
    ("DATA", "binding"): _CLOSURE,
    ("DATA", "continuation"): _RUNNING,
    ("DATA", "fiber"): _RUNNING,
    ("DATA", "iseq"): _CODE,
    ("DATA", "method"): _CLOSURE,
    ("DATA", "proc"): _CLOSURE,
    ("DATA", "ractor"): _RUNNING,
    ("DATA", "yjit_root"): RecordKind("(YJIT)", _CACHE, Hold.FALLBACK),  # up to Ruby 3.3
}
_CORE_CLASSES = {"ARRAY": "Array", "HASH": "Hash", "STRING": "String"}

_ROOTS = {
    "end_proc": ("(at_exit handlers)", "at_exit handler", Hold.VM),
    "finalizers": ("(finalizers)", "finalizer", Hold.VM),
    "global_list": ("(C globals)", "C global", Hold.VM),
    "global_symbols": ("(symbol table)", "VM table", Hold.VM),
    "global_tbl": ("(global variables)", "global variable", Hold.GLOBAL),
    "machine_context": ("(machine stack)", "machine stack", Hold.FALLBACK),
    "vm": ("(VM)", "VM table", Hold.VM),
    # Compiled code refers to what the program's classes and methods own.
    **{name: (f"({name})", "VM table", Hold.FALLBACK) for name in ("MJIT", "RJIT", "YJIT", "ZJIT")},
}
# Ruby 3.4 and 4.0 mark their finalizers but leave them out of the dump's roots.
PRESUMED_FINALIZERS = Root("finalizers (probable)", "(finalizers, probably)", "probable finalizer")


def kind_of(type_name: str, detail: str | None, has_class: bool) -> RecordKind:
    if known := _BY_DETAIL.get((type_name, detail or "")):
        return known
    if type_name in ("IMEMO", "NODE"):
        return RecordKind(f"(VM {detail or type_name.lower()})", Trait.INTERNAL, Hold.CODE)
    if type_name == "ICLASS":
        return RecordKind("(included module)", Trait.INTERNAL, Hold.CODE)
    if type_name == "CLASS":
        return RecordKind("Class", 0, Hold.DATA)
    container = Trait.CONTAINER if type_name in ("ARRAY", "HASH") else 0
    if has_class:
        return RecordKind(None, container, Hold.DATA)
    if type_name in _CORE_CLASSES:
        return RecordKind(f"(hidden {_CORE_CLASSES[type_name]})", _STORAGE | container, Hold.DATA)
    is_vm_table = type_name == "ZOMBIE" or (detail or "").startswith("VM/")
    return RecordKind(
        f"(hidden {detail or type_name.lower()})", _CACHE if is_vm_table else Trait.INTERNAL, Hold.DATA
    )


def unresolved_class_name(type_name: str) -> str:
    """For an object whose class the dump leaves out, as one taken with `since:` does."""
    return {**_CORE_CLASSES, "MODULE": "Module"}.get(type_name, f"(unknown {type_name.lower()})")


def root_of(name: str) -> tuple[Root, Hold]:
    label, kind, hold = _ROOTS.get(name, (f"({name})", "VM table", Hold.VM))
    return Root(name, label, kind), hold
