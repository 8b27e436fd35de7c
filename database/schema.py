"""The graph model, declared once. Writers, the tests of the queries and the docs all read it."""

from typing import Literal, NamedTuple

FORMAT_VERSION = 1
# On every node that heapgraph writes, so that it never deletes anybody else's. The underscore sorts it
# last, which keeps Neo4j Browser from taking colours and captions from it.
MARKER = "_Heapgraph"

Level = Literal["store", "outline", "objects"]


class Label(NamedTuple):
    level: Level
    description: str
    properties: dict[str, str]


class RelationshipType(NamedTuple):
    ends: str
    description: str
    properties: dict[str, str]


_DUMP = {"dump": "The dump's name."}
_OWN = {"objects": "How many objects.", "bytes": "Their own, shallow size."}
_RETAINED = {
    "retained_bytes": "What would be freed with it, itself included.",
    "retained_objects": "The same, in objects.",
}
_SITE = {"file": "The source file.", "line": "The line, if known.", "method": "The method, if known."}
_NAMED_EDGE = {
    "name": 'Only where proven: `@payload`, `::CACHE`, `[3]`, `["key"]`, `[Order]`, `[#<Order>]`, `(key)`, '
    "`.class`, `(superclass)`. A chain of `(superclass)` also passes through each `(included module)`."
}
# On dumps that the agent took, as far as each could be had.
_MEMORY = {
    "rss_bytes": "The process's resident memory, just before the dump.",
    "private_bytes": "Of that, what no other process shares.",
    "anonymous_bytes": "Of that, what is not from a file.",
    "swap_bytes": "What was swapped out.",
    "library_data_bytes": "Resident pages of programs and libraries that the process has written to.",
    "stack_bytes": "Resident stacks of threads and fibers.",
    "jit_code_bytes": "Resident code that was compiled at run time.",
    "jit_data_bytes": "What YJIT has from malloc.",
    "jit_flushes": "How often the agent's probes have made YJIT compile anew.",
    "heap_page_size": "The size of one of Ruby's heap pages.",
    "heap_page_bytes": "All its heap pages.",
    "slot_bytes": "The slots that objects fill in them.",
    "content_bytes": "What objects own outside their slots, without stacks and the tracer's table.",
    "transient_heap_bytes": "What Ruby before 3.3 reserves as scratch space.",
    "transient_resident_bytes": "How much of that it has used.",
    "allocator": "`glibc` or `jemalloc`.",
    "malloc_used_bytes": "What malloc has handed out, resident or not, with the transient heap and without heap pages.",
    "malloc_free_bytes": "What it keeps resident beyond that.",
    "tracer_table_bytes": "The allocation tracer's table, also of a plain dump. It is in no other size.",
    "tracer_record_bytes": "The tracer's records, estimated from `traced_objects`.",
    "tracer_freed_bytes": "The most that its freed records leave inside malloc: one for each empty slot.",
    "pinning_sites": "The sites, or classes, whose objects keep the most half-empty heap pages.",
    "pinning_objects": "How many of each lie on such pages.",
    "pinning_bytes": "Their share of the empty slots there.",
}

LABELS = {
    "HeapgraphStore": Label(
        "store",
        "One per database.",
        {
            "format": "The version of this model.",
            "id": "Tells databases apart.",
            "writes": "On the managed server: the number of the last transaction, if all were heapgraph's.",
            "imported": "From a bulk import until the indexes are back: how many nodes it wrote.",
        },
    ),
    "HeapgraphName": Label(
        "store",
        "Reserves a dump's name, from the start of its load until the end of its drop.",
        {
            "name": "The name.",
            "digest": "Identifies the content, sidecar and redaction.",
            "alias_of": "The dump that this is an alias for.",
            "writer": "The process that is writing or deleting the dump, if any.",
            "heartbeat": "When that process last reported, in milliseconds.",
        },
    ),
    "Dump": Label(
        "outline",
        "A loaded dump. It is written last: a dump without one is incomplete.",
        {
            "name": "Never changes. Every other node has it as `dump`.",
            "digest": "Identifies the content, sidecar and redaction.",
            "runtime": "What wrote it, such as `cruby`.",
            "levels": "`outline`, and `objects` once those are written.",
            **_OWN,
            "reachable_objects": "How many a GC root reaches.",
            "reachable_bytes": "Their size.",
            "used_bytes": "Of those, without spare capacity and VM bookkeeping.",
            "references": "How many edges the analysis followed, those to classes included.",
            "has_roots": "False for a `since:` dump, which cannot say who holds what.",
            "has_superclasses": "Whether references are named `(superclass)`.",
            "has_object_keys": "Whether references have `key`. That takes the agent's sidecar, or JRuby.",
            "has_gems": "Whether it has `Gem` nodes. That takes a whole dump of CRuby.",
            "at_peak": "True if a hunt took it near the top of a rise, with no collection before.",
            "traced_since_gc": "The GC run since which the agent has traced. Older objects have no site.",
            "traced_objects": "How many objects have an allocation site.",
            "min_generation": "The earliest GC generation of a traced object.",
            "max_generation": "The latest GC generation of a traced object.",
            "redacted": "Whether string values were left out.",
            "hash_key": "Value hashes can be compared between dumps that have the same.",
            "partial": "Whether the file was cut, and loaded on request.",
            "stable_addresses": "Whether an address means the same object in the next dump.",
            "named": "Whether a sidecar gave names.",
            "has_lost_records": "Whether records were unreadable, or many references lead to no object.",
            "timeline": "Identifies the time line that was loaded with it, if any.",
            "followed": "Whether `hunt` recorded sizes and stacks beside it.",
            "repaired_lines": "Lines of invalid JSON that were recovered.",
            "skipped_lines": "Lines that were no record.",
            "warnings": "What limits every answer about it.",
            "path_threshold_bytes": "Owner paths that use less are folded, unless they have 256 times as many "
            "`total_bytes`. Compiled code counts a sixteenth.",
            "site_threshold_bytes": "Sites with less are folded, by file.",
            "group_threshold_bytes": "Dominator groups that retain less are folded.",
            "lineage": "Equal for dumps of one process and its forks.",
            "pid": "From the sidecar.",
            "time": "From the sidecar: when it was taken.",
            "ruby_version": "From the sidecar.",
            "mode": "From the sidecar: whether it was taken in a fork or in the process.",
            "gc_count": "From the sidecar.",
            "compact_count": "From the sidecar.",
            "allocated_objects": "From the sidecar: how many objects the process has made so far.",
            "gc_runs": "From the sidecar: how often it has collected garbage so far.",
            **_MEMORY,
            "sites_doubtful": "Whether Ruby lost or mixed up sites and generations. A warning says why.",
            "tags": "Each as `key=value`.",
            "source": "The file that it came from.",
            "modified_at": "When that file was written.",
            "loaded_at": "When it was loaded.",
            "loaded_by": "Who has its parsed tables, as `user@host`.",
        },
    ),
    "Class": Label(
        "outline",
        "All objects of one class name. The VM's own objects have names in parentheses.",
        {
            **_DUMP,
            "name": "Never a singleton class.",
            **_OWN,
            "reachable_objects": "How many a GC root reaches.",
            "reachable_bytes": "Their size.",
            "retained_bytes": "What its instances retain, counting nested ones once.",
            "retained_objects": "The same, in objects.",
            "wraps_c_data": "Whether they are made by C code, whose memory Ruby may not know of.",
        },
    ),
    "Gem": Label(
        "outline",
        "The code that one gem defines, and what its classes and constants own. All add up to `reachable_bytes`.",
        {
            **_DUMP,
            "name": "Without the version. `(application)`, `(ruby)` and other names in parentheses are no gems.",
            "version": "From the paths of its files, if they have it.",
            **_OWN,
            "code_bytes": "Of those, its classes, methods and compiled code, with their literals and caches.",
        },
    ),
    "Site": Label(
        "outline",
        "The traced objects of one class from one line. A file's small sites are folded into one.",
        {
            **_DUMP,
            "label": "`file:line`.",
            **_SITE,
            "gem": "The file's gem, `(ruby)` or `(application)`.",
            "class": "`(other)` where folded.",
            **_OWN,
            "folded": "True on the sum of a file's small sites.",
        },
    ),
    "Timeline": Label(
        "outline",
        "What `hunt` or `run` saw of the process, from its first reading until the dump after this one.",
        {
            **_DUMP,
            "ending": "`running`, `exited` or `killed`.",
            "seconds": "When each reading was taken, since the first.",
            "work": "How many objects the process had allocated by then, since the first.",
            "rss_bytes": "Its resident memory then; 0 where that was not known.",
            "records": "The lines of `timeline.jsonl`.",
        },
    ),
    "Followed": Label(
        "outline",
        "The size of a suspect's holders, as `hunt` read it in the running process.",
        {
            **_DUMP,
            "fingerprint": "The suspect's, which is the `key` of its owner path.",
            "is_whole": "Whether all its holders were read.",
            "seconds": "When each reading was taken, since the first.",
            "work": "How many objects the process had allocated by then, since the first.",
            "sizes": "The entries of the holders together, or the bytes of strings.",
        },
    ),
    "Stack": Label(
        "outline",
        "A call stack that `hunt` saw add to a suspect's holder.",
        {
            **_DUMP,
            "fingerprint": "The suspect's.",
            "objects": "How many of the sampled additions it made, of those that stayed.",
            "frames": "Each as `file:line:in method`, innermost first.",
        },
    ),
    "Feeder": Label(
        "outline",
        "A request or job that `hunt` saw add to a suspect's holder.",
        {
            **_DUMP,
            "fingerprint": "The suspect's.",
            "name": "Empty for work outside any.",
            "objects": "How many of the sampled additions it made, of those that stayed.",
        },
    ),
    "Rise": Label(
        "outline",
        "A sharp rise of RSS. If its memory was given up again, it was a peak.",
        {
            **_DUMP,
            "id": "Its number in the process.",
            "time": "Of its top.",
            "rss_bytes": "At its top.",
            "rise_bytes": "How far it rose.",
            "seconds": "How long that took.",
            "name": "The request or job that touched the most new memory in one run; empty outside any.",
            "share": "That work's part of the rise, from 0 to 1.",
            "dump_file": "The dump near its top; empty if there is none.",
        },
    ),
    "RiseStack": Label(
        "outline",
        "A call stack that was running while RSS rose.",
        {
            **_DUMP,
            "rise": "The `id` of the rise.",
            "name": "Its request or job; empty outside any.",
            "bytes": "An estimate of the new memory that it touched.",
            "frames": "Each as `file:line:in method`, innermost first.",
        },
    ),
    "Activity": Label(
        "outline",
        "One kind of request or job.",
        {
            **_DUMP,
            "name": "A controller's action, a route's pattern, a job's class, a Rake task or a label.",
            "runs": "How often it ran while it was watched.",
            "raised_bytes": "By how much those runs raised the process's highest RSS.",
            "largest_bytes": "The most that one run did.",
        },
    ),
    "Generation": Label(
        "outline",
        "The traced objects that were made between two GC runs.",
        {**_DUMP, "label": "For captions.", "number": "`GC.count` at the time.", **_OWN},
    ),
    "OwnerPath": Label(
        "outline",
        "The objects that are owned by way of the same class names. Storage counts with its owner.",
        {
            **_DUMP,
            "key": "The same for the same path in every dump and every run.",
            "label": "Its last step: a class name, a start, or `(other)`.",
            "text": "All its steps.",
            "depth": "0 for a start.",
            **_OWN,
            "instances": "`objects` without storage.",
            "used_bytes": "`bytes` without spare capacity and VM bookkeeping.",
            "total_objects": "`objects` of this path and all below it.",
            "total_bytes": "`bytes` of this path and all below it.",
            "total_used_bytes": "`used_bytes` of this path and all below it.",
            "widest": "The most instances that one holder owns.",
            "largest": "The used bytes of the largest instance.",
            "generations": "In how many GC generations its instances were made.",
            "newest_generation": "The latest of them.",
            "origin": "Whose class it is: `application`, `library`, `core` or `vm`.",
            "start": "What the path starts at: `constant`, `unreachable` or a root's kind.",
            "addresses": "Its largest instances.",
            "samples": "A few string values or block labels.",
            "folded": "True on the sum of a path's small children.",
            "folded_keys": "There, the paths that were folded.",
            "folded_instances": "`instances` of each.",
            "folded_bytes": "`total_bytes` of each.",
        },
    ),
    "Holder": Label(
        "outline",
        "Like objects that each hold several instances of one owner path.",
        {
            **_DUMP,
            "label": "Their class, or a class's own name.",
            "path": "Their own path, with names.",
            "key": "The key of their own owner path.",
            "kind": "In plain words: `container`, `chain`, `thread-local`, `finalizer`, ...",
            "site": "Where they were allocated.",
            "holders": "How many there are.",
            "addresses": "The fullest of them; empty for the VM.",
            "counts": "How many instances each holds; its used bytes if its role is `itself`.",
            "lengths": "The length of each, or -1.",
        },
    ),
    "DominatorGroup": Label(
        "outline",
        "The dominator tree with like siblings merged and chains folded.",
        {
            **_DUMP,
            "label": "A class name, a class's own name, a root or `(other)`.",
            "depth": "0 for the one group at the top, `(all)`.",
            **_OWN,
            **_RETAINED,
            "address": "The member that retains most.",
            "folded": "True on the sum of a group's small children.",
            "summed": "There, the labels that no group has, each where most of it lies.",
        },
    ),
    "Retainer": Label(
        "outline",
        "The 500 objects that retain most, without the inner links of chains.",
        {
            **_DUMP,
            "address": "As in the dump.",
            "class": "Its class's name.",
            "label": "A class's own name; otherwise `class`.",
            "path": "Its owner path, with names.",
            "bytes": "Its own size.",
            "length": "Elements, pairs, or a string's bytes.",
            **_RETAINED,
        },
    ),
    "Root": Label(
        "objects",
        "One of the GC's lists of roots.",
        {
            **_DUMP,
            "name": "As in the dump: `vm`, `global_tbl`, ...",
            "label": "In plain words.",
            "kind": "What it makes of its objects: `global variable`, `finalizer`, ...",
            "probable": "True if the dump omits it. It then `OWNS` objects, but has no `REFERENCES`.",
            **_RETAINED,
        },
    ),
    "Object": Label(
        "objects",
        "One heap entry. Flags other than `reachable` are present only when true.",
        {
            **_DUMP,
            "address": "Lower-case hex, as in the dump.",
            "type": "`OBJECT`, `STRING`, `HASH`, `CLASS`, `IMEMO`, ...",
            "class": "Its class's name.",
            "label": "A class's or module's own name; otherwise `class`.",
            "bytes": "Its own size.",
            **_RETAINED,
            "reachable": "Whether a GC root reaches it. If not, it retains only itself.",
            "route": "Equal for the objects of one dump whose `OWNS` paths have the same classes and names.",
            "length": "Elements, pairs, or a string's bytes.",
            "value": "The first 80 characters of an ASCII string or symbol that is not empty.",
            "value_hash": "Of the whole value; comparable between dumps.",
            "block": "A Proc's label, such as `block in subscribe`.",
            "location": "The `id` of the `Location` that allocated it.",
            "generation": "`GC.count` when it was allocated.",
            "variations": "A class's shape variations.",
            "shared": "Its content lies in the object that it refers to.",
            "internal": "It belongs to the VM.",
            "storage": "It is an invisible part of its owner.",
            "singleton": "A singleton class.",
            "anonymous": "An anonymous class or module.",
        },
    ),
    "Location": Label(
        "objects",
        "A line that allocated objects. Unlike sites, locations are never folded.",
        {
            **_DUMP,
            "id": "An `Object`'s `location`.",
            "label": "`file:line`.",
            **_SITE,
            "gem": "As on `Site`.",
        },
    ),
}

RELATIONSHIPS = {
    "HOLDS": RelationshipType("OwnerPath → OwnerPath", "To the path that is one step longer.", {}),
    "ALSO_HOLDS": RelationshipType(
        "OwnerPath → OwnerPath",
        "From a path that refers to many of another's objects without owning them.",
        {"objects": "How many references."},
    ),
    "ALLOCATED_AT": RelationshipType(
        "OwnerPath → Site", "A path's main sites.", {"objects": "How many from there."}
    ),
    "KEEPS": RelationshipType(
        "Holder → OwnerPath",
        "What a holder holds.",
        {
            "objects": "How many instances, over all the holders.",
            "role": "`owner`, `also`, or `itself` for a path's large instances, which may grow in place.",
        },
    ),
    "DOMINATES": RelationshipType(
        "Root or Object → Object, DominatorGroup → DominatorGroup",
        "From the immediate dominator. An object that several roots hold has none.",
        {},
    ),
    "REFERENCES": RelationshipType(
        "Root or Object → Object",
        "Every reference, once per name. `.class` is left out only for plain strings, symbols, arrays and "
        "hashes, whose classes the VM holds for ever.",
        {
            **_NAMED_EDGE,
            "key": "From a Hash to a value: the address of its key, unless that is a string, symbol or immediate.",
            "fallback": "From a VM cache or a stack scan; it counts only if nothing else holds.",
        },
    ),
    "OWNS": RelationshipType(
        "Root or Object → Object",
        "The one reference that best explains an object. Paths of these start at a named class or a root.",
        {
            **_NAMED_EDGE,
            "skipped": "In a chain over 64 deep it comes from the chain's head, skipping this many.",
        },
    ),
}

INDEXES: dict[str, tuple[str, ...]] = {
    "heapgraph_object_address": ("Object", "dump", "address"),
    "heapgraph_object_class": ("Object", "dump", "class"),
    "heapgraph_location": ("Location", "dump", "id"),
    "heapgraph_class": ("Class", "dump"),
    "heapgraph_site": ("Site", "dump"),
    "heapgraph_dominator_group": ("DominatorGroup", "dump"),
    "heapgraph_retainer": ("Retainer", "dump"),
    "heapgraph_owner_path": ("OwnerPath", "dump", "key"),
}


def labels_of(level: Level) -> list[str]:
    """The labels whose nodes carry `dump`."""
    return [name for name, label in LABELS.items() if label.level == level and "dump" in label.properties]
