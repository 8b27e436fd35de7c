"""Where a walk begins."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from heapgraph.api.object_names import ObjectName, Resolver
from heapgraph.api.retention import find_object
from heapgraph.api.stored import StoredDump, look_up
from heapgraph.common.errors import DumpError

_MAX_STARTS = 50_000
_PLAIN = ("STRING", "ARRAY", "HASH", "DATA")
_INTERNAL = ("IMEMO", "NODE", "ICLASS", "SHAPE", "ZOMBIE", "NONE")
# Not a JSON parser: Ruby writes invalid JSON for some file names, and only two fields are needed.
_ADDRESS = re.compile(rb'"address"\s*:\s*"(0x[0-9a-fA-F]{1,16})"')
_TYPE = re.compile(rb'"type"\s*:\s*"(\w+)"')


@dataclass
class Starts:
    description: str
    types: Mapping[str, str | None]  # by address; None where the address is known to be of this dump
    estimate: bool = False
    left_out: list[str] = field(default_factory=list)

    def narrow(self, all_types: bool) -> None:
        wanted = {address: name for address, name in self.types.items() if name not in _INTERNAL}
        kept = [(address, name) for address, name in wanted.items() if all_types or name not in _PLAIN]
        for count, what in (
            (len(self.types) - len(wanted), "objects of the VM"),
            (len(wanted) - len(kept), "strings, arrays, hashes and DATA (--all-types adds them)"),
            (len(kept[_MAX_STARTS:]), f"objects after the first {_MAX_STARTS:,}"),
        ):
            if count:
                self.left_out.append(f"As starting points: {count:,} {what}.")
        self.types = dict(kept[:_MAX_STARTS])


def named_objects(dump: StoredDump, name: ObjectName) -> Starts:
    addresses = Resolver(dump).all(name)
    if len(addresses) == 1:
        found = find_object(dump, addresses[0])["object"]
        return Starts(f"{found['label']} {found['address']}", {found["address"]: found["type"]})
    starts = Starts(f"the {len(addresses):,} objects of {name}", dict.fromkeys(addresses))
    starts.narrow(all_types=True)
    return starts


def new_objects(dump: StoredDump, since: StoredDump) -> Starts:
    most = 2 * _MAX_STARTS
    compacted = look_up("object-turnover", since, dump)[0]["compacted"]
    rows = look_up("new-objects", since, dump, limit=most + 1, compacted=compacted)
    types = {row["address"]: row["type"] for row in rows[:most]}
    starts = Starts(f"the objects that are new since {since.label}", types, any(r["estimate"] for r in rows))
    if len(rows) > most:
        starts.left_out.append(f"As starting points: all but the {most:,} new objects that retain most.")
    return starts


def listed_objects(path: str | os.PathLike[str]) -> Starts:
    from xopen import xopen

    types = {}
    try:
        with xopen(path, "rb", threads=0) as lines:
            for line in lines:
                addresses, type_name = _ADDRESS.findall(line), _TYPE.search(line)
                if len(addresses) > 1 or (addresses and not type_name):
                    raise ValueError("it does not have one whole record on each line")
                if addresses and type_name:
                    types[hex(int(addresses[0], 16))] = type_name[1].decode()
        if not types:
            raise ValueError("it has no line with an address")
    except Exception as error:  # each decompressor has an error class of its own
        raise DumpError(
            f"Cannot read objects from {path}: {getattr(error, 'strerror', None) or error}.",
            "Give a file of lines from the dump, as `heapy diff --output_diff` writes it.",
        ) from None
    return Starts(f"the objects in {path}", types)
