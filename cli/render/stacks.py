"""What the stacks that `hunt` recorded say beside a suspect's line."""

from collections import Counter
from itertools import takewhile

from heapgraph.cli.render.words import plural, short_site
from heapgraph.common.frames import file_of, is_own, own_line, place_of
from heapgraph.common.origins import APPLICATION, gem_of
from heapgraph.diagnosis.report import Suspect

_MAX_OTHER_LINES = 2


def stack_words(suspect: Suspect) -> list[str]:
    """The way from that line to the holder or else to that line, then the other lines that add."""
    main = next((stack for stack in suspect.stacks if own_line(stack) == suspect.app_line), None)
    if not main or not main.frames:
        return []
    inner = list(takewhile(lambda frame: not is_own(file_of(frame)), main.frames))
    if not suspect.app_line:
        words = [f"{short_site(place_of(inner[0]))}, with no line of the application's in its stack"]
    elif inner:
        gems = dict.fromkeys(gem_of(file_of(frame)) for frame in reversed(inner))
        named = [gem.strip("()") for gem in gems if gem != APPLICATION] or ["generated code"]
        words = [f"via {plural(len(inner), 'frame')} in {', '.join(named[:3])}"]
    else:
        callers = (place_of(frame) for frame in main.frames if is_own(file_of(frame)))
        words = [f"called from {short_site(place)}" for place in callers if place != suspect.app_line][:1]
    lines: Counter[str | None] = Counter()
    for stack in suspect.stacks:
        lines[own_line(stack)] += stack.objects
    others = [(place, count) for place, count in lines.most_common() if place and place != suspect.app_line]
    return words + [
        f"and at {short_site(place)}, in {count:,} of {lines.total():,} sampled additions"
        for place, count in others[:_MAX_OTHER_LINES]
    ]
