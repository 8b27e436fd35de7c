"""The answer of `why`: its paths, joined where they share objects."""

from heapgraph import Retention, RetentionPath
from heapgraph.api.retention import Step
from heapgraph.cli.render.objects import shown_steps
from heapgraph.cli.render.pictures.model import MAX_BOXES, Arrow, Box, Kind, Picture
from heapgraph.cli.render.pictures.written import add_written_path
from heapgraph.cli.render.words import counted, hidden, plural, quoted, size
from heapgraph.common.notation import of_length


def retention_picture(retention: Retention) -> Picture:
    name = " ".join(dict.fromkeys([retention.class_name, retention.target]))
    picture = Picture(f"What holds {name} in {retention.dump}")
    others = retention.other_objects
    for path in retention.paths:
        if len(picture.boxes) < MAX_BOXES:
            _add_path(picture, path, retention)
        else:
            others += path.count
    for row in retention.other_referrers:
        key = row["address"] or row["path"]
        if key not in picture.boxes:
            add_written_path(picture, row["path"], key, Box(["", row["address"] or ""]))
        picture.arrows.setdefault((key, _key(retention.paths[0].steps[-1])), Arrow(("also",)))
    if others:
        picture.notes.append(f"Left out: {plural(others, 'instance')} on other paths.")
    if any(path.count > 1 for path in retention.paths):
        picture.notes.append("The path to a 3D box is that of its largest member.")
    if not all(path.reachable for path in retention.paths):
        picture.notes.append("Unreachable: no GC root in the dump leads there.")
    return picture


def _add_path(picture: Picture, path: RetentionPath, retention: Retention) -> None:
    above, via, passed = None, None, 0
    for step in shown_steps(path.steps):
        if isinstance(step, int):
            passed += step
            continue
        is_last = step is path.steps[-1]
        via = via or step.via
        if step.is_storage and above and not is_last:
            passed += 1
            continue
        if is_last:
            picture.boxes[_key(step)] = _subject(path, retention)
        picture.boxes.setdefault(_key(step), _box(step))
        if above:
            picture.arrows[above, _key(step)] = Arrow((via or "", hidden(passed)), is_indirect=passed > 0)
        above, via, passed = _key(step), None, 0


def _key(step: Step) -> str:
    return step.address or step.label


def _box(step: Step) -> Box:
    kind: Kind = "module" if step.label != step.class_name else "object" if step.address else "root"
    lines = [
        step.label + (of_length(step.length) if step.is_container else ""),
        quoted(step.detail, 40) if step.detail else "",
        step.address or "",
        f"{size(step.retained_bytes)} retained",
    ]
    return Box(lines, step.retained_bytes, kind)


def _subject(path: RetentionPath, retention: Retention) -> Box:
    step = path.steps[-1]
    box = _box(step)
    if path.count > 1:
        # Retained sizes are known for a class and for single objects, not for the instances on one path.
        is_all = path.count == retention.objects
        weight = retention.retained_bytes if is_all else path.bytes
        amount = f"{size(weight)} {'retained' if is_all else 'own size'}"
        box = Box([counted(path.count, step.class_name), f"such as {step.address}", amount], weight, "group")
    return box._replace(lines=[*box.lines, "unreachable" if not path.reachable else ""], is_subject=True)
