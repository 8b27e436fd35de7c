"""Each suspect with its holders and where it is allocated."""

import re

from heapgraph import LeakReport
from heapgraph.cli.render.leaks import growth_words, holder_groups
from heapgraph.cli.render.pictures.model import Arrow, Box, Picture
from heapgraph.cli.render.pictures.written import add_written_path
from heapgraph.cli.render.words import counted, hidden, plural, sample_address, short_site, size
from heapgraph.common.notation import of_length
from heapgraph.diagnosis.report import Holder, Suspect

_MAX_SUSPECTS, _MAX_HOLDERS, _MAX_SITES, _MAX_INNER_STEPS = 5, 4, 3, 3
_VERDICTS = {"leak": "Leak", "none": "No leak", "unknown": "Verdict unknown"}
_AROUND_SERIES = re.compile(r" \(([^()]* → [^()]*)\),? ?")


def leak_picture(report: LeakReport) -> Picture:
    picture = Picture(
        f"{_VERDICTS[report.verdict]} ({report.confidence} confidence) in dumps {', '.join(report.dumps)}",
        measure="bytes in the last dump",
        notes=[report.reason],
    )
    for number, suspect in enumerate(report.suspects[:_MAX_SUSPECTS]):
        _add_suspect(picture, number, suspect)
    if more := len(report.suspects[_MAX_SUSPECTS:]):
        picture.notes.append(f"Left out: {plural(more, 'smaller suspect')}.")
    return picture


def _add_suspect(picture: Picture, number: int, suspect: Suspect) -> None:
    weight, growth = suspect.bytes[-1] or 0, _AROUND_SERIES.split(growth_words(suspect))
    groups = holder_groups(suspect)
    if suspect.grows_by == "size":
        shown = groups[:1]
        own = _holder_box(groups[0])
        own = Box([*own.lines[:2], *growth], weight, own.kind, is_subject=True)
        add_written_path(picture, groups[0][0].path, number, own)
    else:
        shown = groups[:_MAX_HOLDERS]
        total = f"{counted(suspect.counts[-1] or 1, suspect.class_name)}, {size(weight)}"
        picture.boxes[number] = Box(
            [total, *(growth if len(suspect.counts) > 1 else [])], weight, "group", True
        )
        for group in shown:
            _add_holders(picture, number, group, suspect.via, is_first=group is shown[0])
    if more := suspect.holder_count - sum(map(len, shown)):
        picture.notes.append(f"Left out: {plural(more, 'more holder')} of {suspect.class_name}.")
    if suspect.sites:
        sites = [short_site(site.site) for site in suspect.sites[:_MAX_SITES]]
        picture.boxes[number, "sites"] = Box(["allocated at", *sites], kind="note")
        picture.arrows[number, (number, "sites")] = Arrow()


def _add_holders(picture: Picture, number: int, group: list[Holder], via: list[str], is_first: bool) -> None:
    """`via` lies between the first holder and the suspect. Where the others join that line is not known."""
    above: object = group[0].address or group[0].path
    add_written_path(picture, group[0].path, above, _holder_box(group))
    held = sum(holder.objects or 0 for holder in group)
    words = f"holds {held:,}" if held else ""
    for index, step in enumerate(via[:_MAX_INNER_STEPS] if is_first else []):
        picture.boxes[number, index] = Box([step], kind="group")
        picture.arrows[above, (number, index)] = Arrow((words,))
        above, words = (number, index), ""
    passed = len(via[_MAX_INNER_STEPS:]) if is_first else 0
    picture.arrows[above, number] = Arrow((words, hidden(passed)), passed > 0 if is_first else bool(via))


def _holder_box(group: list[Holder]) -> Box:
    first, is_many = group[0], len(group) > 1
    amount = of_length(first.length, first.class_name)
    if is_many:
        amount = "" if first.kind == "many objects" else f", {len(group):,} of them"
    address = sample_address(first.address, len(group))
    kind = f"({first.kind})" if first.kind != "container" and first.kind not in first.path else ""
    return Box([amount, address, kind], None, "group" if is_many else "object")
