"""Turns what a hunt is to track into requests for the agent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from heapgraph.api.stored import StoredDump
from heapgraph.capture.tracking import Place, TrackRequest
from heapgraph.common.frames import is_own
from heapgraph.common.origins import gem_of
from heapgraph.diagnosis.report import CALL_CACHES, AllocationSite, Holder, Suspect
from heapgraph.diagnosis.watchlist import Watched

if TYPE_CHECKING:
    from heapgraph.loader.analysis.locators import LocatedHolder

# These bound the cost to the process.
_MAX_HOLDERS = 50
_INNERMOST_FRAMES = 8
_OWN_FRAMES = 4
_MEASURED_KINDS = (
    "container",
    "C container",
    "thread-local",
    "local variable",
    "global variable",
    "grows in place",
    "constant table",
    "method table",
)
_PLAIN = ("Array", "Hash", "String")
# An entry may be several objects, such as a key and its value, but not many.
_OBJECTS_PER_ENTRY = 4


@dataclass(frozen=True)
class Plan:
    watched: Watched
    request: TrackRequest
    addresses: list[int]  # of the holders that are measured
    is_whole: bool
    min_size: int  # if the first reading is smaller, the agent is not measuring what grows
    # Without a size: the objects that the suspect gains for each object that the process makes.
    kept_per_work: float = 0.0


def plans_for(dumps: Sequence[StoredDump], watchlist: Sequence[Watched]) -> list[Plan]:
    """For the suspects that have a holder with a size, or at least a line that makes their objects."""
    from heapgraph.loader.analysis.locators import locate_holders, sites_of_class

    addresses = [holder.address or "" for each in watchlist for holder in _measured(each.suspect)]
    located_by_address = dict(
        zip(addresses, locate_holders([dumps[0].tables(), dumps[-1].tables()], addresses), strict=True)
    )
    plans: list[Plan] = []
    for watched in watchlist:
        suspect = watched.suspect
        found = [
            (holder, located)
            for holder in _measured(suspect)
            if (located := located_by_address[holder.address or ""])
        ]
        if found or suspect.holders[0].kind == "sleeping thread":
            plans.append(plan := _plan(watched, found))
            if watched.needs_probes and not found and not plan.request.places:
                # Brief tracing sees only a few threads start, and an outline folds so small a site away.
                plan.request.places = _places(sites_of_class(dumps[-1].tables(), suspect.class_name))
        elif watched.needs_probes and suspect.holders[0].kind == CALL_CACHES:
            classes = [holder.address for holder in suspect.holders[:_MAX_HOLDERS] if holder.address]
            plans.append(Plan(watched, TrackRequest(suspect.fingerprint, cached_on=classes), [], False, 0))
        elif watched.needs_probes and (places := _places(site.site for site in _entry_sites(suspect))):
            request = TrackRequest(suspect.fingerprint, places=places)
            plans.append(Plan(watched, request, [], False, 0, _kept_per_work(suspect)))
    return plans


def places_to_watch(leads: Iterable[Sequence[Place]]) -> list[Place]:
    """An object is mostly added by a near caller of the code that makes it, or by the application."""
    places: list[Place] = []
    for lead in leads:
        frames = list(dict.fromkeys(place for place in lead if _can_watch(place[0])))
        places += frames[:_INNERMOST_FRAMES] + [place for place in frames if is_own(place[0])][:_OWN_FRAMES]
    return list(dict.fromkeys(places))


def _measured(suspect: Suspect) -> list[Holder]:
    return [each for each in suspect.holders if each.address and each.kind in _MEASURED_KINDS][:_MAX_HOLDERS]


def _plan(watched: Watched, found: list[tuple[Holder, "LocatedHolder"]]) -> Plan:
    suspect = watched.suspect
    request = TrackRequest(suspect.fingerprint, counts_threads=not found)
    request.holders = list({repr(located.locator): located.locator for _, located in found}.values())
    if watched.needs_probes:
        request.names = list(
            {repr(located.name): located.name for _, located in found if located.name}.values()
        )
        sites = [site.site for site in suspect.sites] + [
            holder.site or "" for holder, located in found if located.locator.steps
        ]
        request.places = _places(sites)
    is_whole = not found or (
        len(found) == suspect.holder_count and all(located.is_lasting for _, located in found)
    )
    wrapped = sum(holder.objects or 0 for holder, _ in found if holder.class_name not in _PLAIN)
    addresses = [int(holder.address, 16) for holder, _ in found if holder.address]
    return Plan(watched, request, addresses, is_whole, max(wrapped // _OBJECTS_PER_ENTRY, 1))


def _entry_sites(suspect: Suspect) -> list[AllocationSite]:
    """Where the objects nearest to the holder are made. A block for `at_exit`, or a link, is made to be added."""
    for class_name in (*suspect.via, suspect.class_name) if suspect.grows_by == "number" else ():
        if sites := [site for site in suspect.sites if site.class_name == class_name]:
            return sites
    return []


def _kept_per_work(suspect: Suspect) -> float:
    evidence = suspect.evidence
    return evidence.steps[-1] / max(evidence.work[-1], 1) if evidence and evidence.work else 0.0


def _places(sites: Iterable[str]) -> list[Place]:
    split = (site.rpartition(":") for site in sites)
    return [(file, int(line)) for file, _, line in split if line.isdecimal() and _can_watch(file)]


def _can_watch(file: str | None) -> bool:
    """Ruby's built-in methods are called from everywhere."""
    return bool(file and not file.startswith("<internal:") and gem_of(file) != "heapgraph")
