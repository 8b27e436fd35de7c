"""Each suspect with its holders and where it is allocated."""

from heapgraph.api.leaks.report import Holder, LeakReport, Suspect
from heapgraph.cli.render.leaks import growth_words, holder_groups
from heapgraph.cli.render.pictures.model import Arrow, Box, Picture, counted
from heapgraph.cli.render.pictures.written import add_written_path
from heapgraph.cli.render.words import plural, short_site, size

_MOST_SUSPECTS, _MOST_HOLDERS, _MOST_SITES = 5, 4, 3
_VERDICTS = {"leak": "Leak", "none": "No leak", "unknown": "Verdict unknown"}


def leak_picture(report: LeakReport) -> Picture:
    picture = Picture(
        f"{_VERDICTS[report.verdict]} ({report.confidence} confidence) in {', '.join(report.dumps)}",
        measure="bytes in the last dump",
        notes=[report.reason],
    )
    for number, suspect in enumerate(report.suspects[:_MOST_SUSPECTS]):
        _add_suspect(picture, number, suspect)
    if more := len(report.suspects[_MOST_SUSPECTS:]):
        picture.notes.append(f"Left out: {plural(more, 'smaller suspect')}.")
    return picture


def _add_suspect(picture: Picture, number: int, suspect: Suspect) -> None:
    count, weight = suspect.counts[-1] or 1, suspect.bytes[-1] or 0
    # The sentence of the text answer, broken at its brackets.
    growth = growth_words(suspect).replace(" (", "\n").replace("), ", "\n").removesuffix(")").split("\n")
    lines = [f"{counted(count, suspect.class_name)}, {size(weight)}", *growth * (len(suspect.counts) > 1)]
    groups = holder_groups(suspect)
    if suspect.grows_by == "size":
        first = suspect.holders[0]
        own = Box([first.address or "", *growth], weight, is_subject=True)
        add_written_path(picture, first.path, number, own)
        groups = groups[1:]
    else:
        picture.boxes[number] = Box(lines, weight, "group", is_subject=True)
    for index, group in enumerate(groups[:_MOST_HOLDERS]):
        key = group[0].address or group[0].path
        add_written_path(picture, group[0].path, key, _holder_box(group, weight))
        inner = suspect.via if index == 0 and suspect.grows_by == "number" else []
        held = sum(holder.objects or 0 for holder in group)
        words = (f"holds {held:,}" if held else "", *(f"by way of {step}" for step in inner[:3]))
        picture.arrows[key, number] = Arrow(words, is_indirect=bool(inner))
    if more := suspect.holder_count - sum(map(len, holder_groups(suspect)[: _MOST_HOLDERS + 1])):
        picture.notes.append(f"Left out: {plural(more, 'more holder')} of {suspect.class_name}.")
    if suspect.sites:
        sites = [short_site(site.site) for site in suspect.sites[:_MOST_SITES]]
        picture.boxes[number, "sites"] = Box(["allocated at", *sites], kind="note")
        picture.arrows[number, (number, "sites")] = Arrow()


def _holder_box(group: list[Holder], weight: int) -> Box:
    first, is_many = group[0], len(group) > 1
    facts = [
        f"{len(group):,} of them" if is_many else f"{first.length:,} entries" if first.length else "",
        first.kind * (first.kind != "container"),
    ]
    address = f"{'such as ' * is_many}{first.address}" if first.address else ""
    return Box([", ".join(filter(None, facts)), address], None, "group" if is_many else "object")
