"""Gives each suspect what leads further: a command, its Cypher, and the files of the blocks that it keeps."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from heapgraph.api.stored import StoredDump, series_text
from heapgraph.diagnosis.growth.candidates import Candidate
from heapgraph.diagnosis.growth.observations import Observations, gain
from heapgraph.diagnosis.parameters import is_most
from heapgraph.diagnosis.report import Suspect


def with_next_steps(
    dumps: Sequence[StoredDump], seen: Observations, suspect: Suspect, found: Candidate
) -> Suspect:
    last = dumps[-1]
    keys = [suspect.fingerprint, *(each.growth.entry.key for each in found.findings)]
    return replace(
        suspect,
        next=shlex.join(["heapgraph", "why", _target(seen, suspect, found), last.label]),
        cypher=series_text("path-history", *dumps, keys=list(dict.fromkeys(keys))),
        blocks=_block_files(last, suspect, found),
        signs=[*suspect.signs, *_default_signs(last, suspect)],
    )


def _target(seen: Observations, suspect: Suspect, found: Candidate) -> str:
    """The class if `why` would then describe the objects that grew, and else one of those."""
    principal = next(path for path in found.contents if path.key == suspect.fingerprint)
    if suspect.grows_by == "size":
        return suspect.holders[0].address or principal.addresses[0]
    in_heap = seen.class_counts.get(suspect.class_name, [0])[-1]
    held = sum(holder.objects or 0 for holder in suspect.holders) or gain(principal.counts)
    is_specific = principal.origin == "application" and not suspect.class_name.endswith("*")
    if is_specific and is_most(min(held, principal.counts[-1]), in_heap):
        return suspect.class_name
    own = next((each for each in found.findings if each.growth.entry is principal), found.lead)
    return (own.survival and own.survival.newest) or principal.addresses[0]


def _default_signs(last: StoredDump, suspect: Suspect) -> list[str]:
    address = suspect.holders[0].address
    if not address:
        return []
    from heapgraph.loader.analysis.defaults import default_signs

    tables = last.local_tables()
    return default_signs(tables, address) if tables else []


def _block_files(last: StoredDump, suspect: Suspect, found: Candidate) -> list[str]:
    """The files of the blocks nearest to the holder. Blocks further in are only kept by these."""
    entries = gain(found.lead.growth.amounts)
    blocks = [p for p in found.contents if p.class_name == "Proc" and is_most(p.new_objects, entries)]
    near = {suspect.fingerprint, *(each.growth.entry.key for each in found.findings)}
    blocks = [p for p in blocks if {p.key, p.owner_key} & near or suspect.path.startswith(p.path)]
    if not blocks or suspect.grows_by == "size" or last.info.runtime != "cruby":
        return []
    from heapgraph.loader.analysis.block_files import block_files

    tables = last.local_tables()
    return block_files(tables, min(blocks, key=lambda path: len(path.path)).addresses[0]) if tables else []
