"""One loaded dump, and the questions about it."""

import os
from typing import IO, Any, Literal, get_args

from heapgraph.api.dominators import DominatorTree, dominator_tree
from heapgraph.api.export import ExportFormat, export
from heapgraph.api.flamegraphs import Flamegraph, FlamegraphOf, FlamegraphUnit, flamegraph
from heapgraph.api.object_names import ObjectName, Resolver, with_addresses
from heapgraph.api.results import ObjectDetails, Summary
from heapgraph.api.retention import Retention, explain_retention, find_object
from heapgraph.api.stored import DumpReference, StoredDump
from heapgraph.api.walk import Walk, walk
from heapgraph.api.whatif import WhatIf, whatif
from heapgraph.common.errors import UsageError
from heapgraph.common.rows import Rows
from heapgraph.queries import catalog

TopBy = Literal["retained", "class", "site", "file", "gem", "generation"]

_TOP_QUERIES = {"retained": "top-retainers", "class": "top-classes", "gem": "gem-costs"}
_STORED_RETAINERS = 500


class Dump(StoredDump):
    def summary(self) -> Summary:
        info = (
            self.labelled_info if self.file else self.info
        )  # asked by an alias, it gives the dump's own name
        own = {
            "tags": self.tags,
            "classes": self.top("class", 10),
            "tracer_table_bytes": info.memory.tracer_table_bytes,
        }
        fields = {name: getattr(info, name) for name in Summary.__dataclass_fields__ if name not in own}
        return Summary(**fields, **own)  # type: ignore[arg-type]

    def top(self, by: TopBy = "retained", limit: int = 20) -> Rows:
        if by not in get_args(TopBy):
            raise UsageError(f"Cannot rank by {by}.", f"Choose from {', '.join(get_args(TopBy))}.")
        if by == "gem" and not self.info.has_gems and self.info.traced_objects:
            cause, way_out = self.why_no_gems
            self.store.progress.warn(
                f"{cause} These figures are by the file that allocated, so code counts for whoever loaded it. "
                f"{way_out}"
            )
            return self.query("top-gems", limit=limit)
        rows = self.look_up(_TOP_QUERIES.get(by, f"top-{by}s"), limit=limit)
        if by == "retained" and limit > len(rows) == _STORED_RETAINERS:
            self.store.progress.note(f"The outline lists only the {_STORED_RETAINERS} largest retainers.")
        return rows

    def query(self, name: str, /, **parameters: Any) -> Rows:
        return super().query(name, **with_addresses(self.store, catalog.find(name), [self], parameters)[1])

    def why(self, target: ObjectName, limit: int = 10) -> Retention:
        """What keeps an object, or the instances of a class, alive."""
        return explain_retention(self, target, limit)

    def show(self, address: ObjectName, limit: int = 20) -> ObjectDetails:
        """An object, with up to `limit` of its references and of its referrers."""
        address = Resolver(self).one(address)
        found = find_object(self, address)
        details, dominator = found["object"], found["dominator"]
        return ObjectDetails(
            address=details["address"],
            class_name=details["class"],
            **{name: details.get(name) for name in ObjectDetails.COPIED},
            flags=[name for name, value in sorted(details.items()) if value is True and name != "reachable"],
            site=found["site"],
            method=found["method"],
            dominator=dominator
            and {name: dominator.get(name) for name in ("address", "class", "label", "retained_bytes")},
            reference_count=found["references"],
            referrer_count=found["referrers"],
            references=self.look_up("references", address=address, limit=limit),
            referrers=self.look_up("referrers", address=address, limit=limit),
        )

    def whatif(self, *addresses: ObjectName, limit: int = 10) -> WhatIf:
        """What the next GC would free if these objects were emptied."""
        return whatif(self, *addresses, limit=limit)

    def walk(
        self,
        *,
        address: ObjectName | None = None,
        since: DumpReference | None = None,
        objects: str | os.PathLike[str] | None = None,
        all_types: bool = False,
        limit: int = 80,
    ) -> Walk:
        """All that holds what `address` names, what is new `since` another dump, or the `objects` in a file."""
        return walk(
            self, address=address, since=self._other(since), objects=objects, all_types=all_types, limit=limit
        )

    def flamegraph(
        self,
        of: FlamegraphOf | None = None,
        *,
        since: DumpReference | None = None,
        unit: FlamegraphUnit = "bytes",
    ) -> Flamegraph:
        """The heap as weighted stacks. `of` is `growth` if `since` is given, and otherwise `retained`."""
        return flamegraph(self, of, since=self._other(since), unit=unit)

    def dominator_tree(self, limit: int = 80) -> DominatorTree:
        """The `limit` largest groups of the dominator tree."""
        return dominator_tree(self, limit)

    def export(self, output: IO[bytes], format: ExportFormat = "alienist") -> None:
        """Write every object in another tool's format."""
        export(self, output, format)

    def _other(self, reference: DumpReference | None) -> StoredDump | None:
        return None if reference is None else self.find(self.store, reference)
