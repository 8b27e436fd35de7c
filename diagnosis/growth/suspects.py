"""Puts what is known of each candidate together, as a suspect or as something set aside."""

from dataclasses import replace

from heapgraph.common.origins import APPLICATION, gem_of
from heapgraph.diagnosis.growth.candidates import Candidate, principal_of
from heapgraph.diagnosis.growth.detection import CALL_CACHE, VM_TABLES
from heapgraph.diagnosis.growth.finding import Finding
from heapgraph.diagnosis.growth.observations import Observations, PathHistory, PathSite, differences
from heapgraph.diagnosis.parameters import is_most
from heapgraph.diagnosis.report import (
    CALL_CACHES,
    AllocationSite,
    Cause,
    Evidence,
    Holder,
    SetAside,
    Suspect,
    Trend,
)
from heapgraph.diagnosis.wording import because

_MAX_SITES = 8
_MAX_SAMPLES = 6


def as_suspect(seen: Observations, candidate: Candidate, trend: Trend) -> Suspect:
    """`next` and `cypher` are left for the caller, who knows the commands and the queries."""
    growth = candidate.lead.growth
    principal, via = principal_of(seen, candidate)
    holders = [_named(holder, principal) for holder in candidate.holders]
    counts, sizes = _series(candidate, principal)
    sites = _sites(candidate, principal, via)
    return Suspect(
        path=principal.path,
        class_name=principal.class_name,
        trend=trend,
        grows_by=growth.grows_by,
        counts=counts,
        bytes=sizes,
        holders=holders,
        via=[path.class_name for path in via],
        holder_count=len(holders) + max(each.growth.gainers.unlisted for each in candidate.findings),
        sites=sites,
        samples=_samples(candidate),
        fingerprint=principal.key,
        next="",
        cypher="",
        evidence=_evidence(seen, candidate) if len(seen.dumps) > 1 else None,
        app_line=_rebuilding_line(candidate.lead) if len(seen.dumps) > 1 else None,
        signs=_signs(candidate, principal, sites) if trend == "steady" else [],
    )


def as_set_aside(seen: Observations, candidate: Candidate, cause: Cause) -> SetAside:
    principal, _ = principal_of(seen, candidate)
    evidence = _evidence(seen, candidate)
    series = _series(candidate, principal)
    return SetAside(
        principal.path, because(candidate.lead.reason), cause, principal.class_name, *series, evidence
    )


def _series(candidate: Candidate, principal: PathHistory) -> tuple[list[int | None], list[int | None]]:
    """Counts and bytes: those of the paths, unless the model had to count otherwise."""
    growths = [each.growth for each in candidate.findings]
    entry, amounts = growths[0].entry, growths[0].amounts
    counts = principal.counts
    if growths[0].grows_by == "number" and amounts != entry.counts:
        counts = [round(amount * counts[-1] / entry.counts[-1]) for amount in amounts]
    sizes = [each.entry.bytes if each.amounts == each.entry.counts else each.used_bytes for each in growths]
    unknown = {*principal.unrecorded, *entry.unrecorded}
    return (
        [None if at in unknown else count for at, count in enumerate(counts)],
        [None if at in unknown else sum(each) for at, each in enumerate(zip(*sizes, strict=True))],
    )


def _evidence(seen: Observations, candidate: Candidate) -> Evidence:
    finding = candidate.lead
    growth, survival = finding.growth, finding.survival
    evidence = Evidence(
        summary=because(finding.reason),
        unit="objects" if growth.grows_by == "number" else "bytes",
        steps=differences(growth.amounts),
        pace=None if finding.pace is None else round(finding.pace, 2),
        share=round(candidate.share, 3),
        work=differences(seen.work) if seen.work else None,
        limit=finding.limit,
    )
    if not survival or growth.grows_by == "size":
        return evidence
    first, still = survival.held[0], survival.still_held[0]
    held = (
        f"all {first:,} of the first dump" if still == first else f"{still:,} of the first dump's {first:,}"
    )
    survivors = f"{held} are still held; " if finding.trend and first else ""
    return replace(
        evidence,
        summary=survivors + because(finding.reason),
        first_held=first,
        still_held=still,
        arrived=sum(survival.arrivals),
        released=sum(survival.releases),
        is_survival_exact=survival.is_exact,
        arrival_generations=survival.generations,
        generations=survival.interval_generations,
    )


def _signs(candidate: Candidate, principal: PathHistory, sites: list[AllocationSite]) -> list[str]:
    signs = {
        "removal": any(map(_has_cleanup, candidate.findings)),
        "one site": any(is_most(site.new_objects, max(principal.new_objects, 2)) for site in sites),
    }
    return [sign for sign, applies in signs.items() if applies]


def _has_cleanup(finding: Finding) -> bool:
    """Whether code removes entries for another reason than their number or age."""
    track = finding.track
    return track is not None and bool(set(track.removals or ()) - set(track.evictions))


def _named(holder: Holder, principal: PathHistory) -> Holder:
    """The only table of the VM that gains plain strings is that of the names of symbols."""
    if holder.kind in ("constant table", "method table") and principal.class_name == CALL_CACHE:
        return replace(holder, kind=CALL_CACHES)
    is_symbol_table = holder.kind in VM_TABLES and principal.class_name in ("String", "Symbol")
    if is_symbol_table and holder.path.startswith(("(symbol table)", "(VM)", "(C globals)")):
        return replace(holder, kind="symbol table", address=None)
    return holder


def _rebuilding_line(finding: Finding) -> str | None:
    """A holder that is replaced by a longer copy, as with `+=`, was made on the line that adds to it."""
    gainers, survival = finding.growth.gainers, finding.survival
    if gainers.known or len(gainers.holders) != 1 or gainers.gone != 1 or not survival:
        return None
    site = gainers.holders[0].site
    return site if site and gem_of(site) == APPLICATION and gainers.holders[0].kind != "chain" else None


def _sites(candidate: Candidate, principal: PathHistory, via: list[PathHistory]) -> list[AllocationSite]:
    """Where the kept objects were made. Lines that only made something inside them are mostly innocent."""
    if candidate.lead.growth.grows_by == "size":
        own = {holder.site for holder in candidate.holders}
        found = [(principal, site) for site in principal.sites if site.site in own or own == {None}]
        known = {site.site for _, site in found}
        found += [(principal, PathSite(site, gem_of(site), 1, 0)) for site in own - known if site]
    else:
        kept = {
            principal.key,
            *(path.key for path in via),
            *(each.growth.entry.key for each in candidate.findings),
        }
        made = [(path, site) for path in candidate.contents for site in _sites_of_new(path)]
        files = {_file(site) for path, site in made if path.key in kept and site.gem == APPLICATION}
        found = [(path, site) for path, site in made if path.key in kept or _file(site) in files]
    found.sort(
        key=lambda each: (
            each[1].gem != APPLICATION,
            each[0] is not principal,
            -each[1].new_objects,
            each[1].site,
        )
    )
    distinct: dict[str, AllocationSite] = {}
    for path, site in found:
        distinct.setdefault(
            site.site, AllocationSite(site.site, path.class_name, site.gem, site.objects, site.new_objects)
        )
    return list(distinct.values())[:_MAX_SITES]


def _sites_of_new(path: PathHistory) -> list[PathSite]:
    """If tracing ran only shortly before each dump, the sites are a sample and all their objects are new."""
    is_sample = not is_most(sum(site.new_objects for site in path.sites), path.new_objects)
    sites = [replace(site, new_objects=site.objects) for site in path.sites] if is_sample else path.sites
    return [site for site in sites if site.new_objects > 0]


def _file(site: PathSite) -> str:
    return site.site.rpartition(":")[0]


def _samples(candidate: Candidate) -> list[str]:
    """Keys first, since they show why the entries never repeat.

    A dump has no keys of thread-locals or names of methods, but the symbol table gains them.
    """
    typical = [
        path for path in candidate.contents if 2 * path.new_objects >= candidate.lead.growth.entry.new_objects
    ]
    paths = sorted(typical, key=lambda path: (len(path.path), -path.new_bytes))
    if candidate.holders[0].kind in ("thread-local", "method table"):
        paths = [each.growth.entry for each in candidate.side_effects] + paths
    samples = [sample for path in paths if path.origin != "vm" for sample in path.samples]
    return list(dict.fromkeys(samples))[:_MAX_SAMPLES]
