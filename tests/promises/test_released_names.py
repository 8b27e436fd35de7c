"""A program that follows the docs of a release keeps working, except for what the changelog lists as removed."""

import json
import re
from pathlib import Path

import pytest
from promises.released import documented_words, surface

import heapgraph
from support.outside import PROJECT

RELEASES = [json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("*.json"))]
CALLED = ("arguments", "keywords", "parameters")


def broken(released, now):
    """What the changelog must name: a subject that is gone or is called differently, or a member that is gone."""
    found = set()
    for heading, names in released.items():
        aspect, subject = heading.split(" of ", 1)
        if heading not in now or (aspect in CALLED and not is_called_alike(aspect, names, now[heading])):
            found.add(subject)
        elif aspect not in CALLED:
            gone = set(names) - set(now[heading])
            found |= {name.rpartition(".")[2] for name in gone if name.rpartition(".")[0] not in gone}
    return found


def is_called_alike(aspect, released, now):
    """A name ends in `?` if it may be left out, which a required name may become."""
    kept = [name if name in now else f"{name}?" for name in released]
    is_kept = now[: len(kept)] == kept if aspect == "arguments" else set(kept) <= set(now)
    added = now[len(kept) :] if aspect == "arguments" else set(now) - set(kept)
    return is_kept and all(name.endswith("?") for name in added)


def removals():
    """The code spans in the first column of the changelog's table."""
    section = (PROJECT / "CHANGELOG.md").read_text("utf-8").partition("### Removed")[2].partition("\n#")[0]
    return {name for cell in re.findall(r"(?m)^\|(.*?)\|", section) for name in re.findall("`(.+?)`", cell)}


def test_the_changelog_lists_exactly_what_is_gone(graph):
    now = surface(PROJECT)
    assert len(RELEASES) >= 2
    gone = set().union(*(broken(released, now) for released in RELEASES))
    assert (gone - removals(), removals() - gone) == (set(), set())


def test_every_export_is_in_the_manual():
    assert set(heapgraph.__all__) - documented_words(PROJECT) == set()


@pytest.mark.parametrize(
    ("heading", "released", "now", "expected"),
    [
        ("arguments of f", ["a"], ["a?", "b?"], set()),
        ("arguments of f", ["a", "b"], ["b", "a"], {"f"}),
        ("arguments of c", ["word"], ["word", "word"], {"c"}),
        ("keywords of f", ["a?"], ["a"], {"f"}),
        ("JSON keys of c", ["a", "a.b", "a.b.c"], ["a", "d"], {"b"}),
    ],
)
def test_what_counts_as_a_break(heading, released, now, expected):
    assert broken({heading: released}, {heading: now}) == expected
