"""What to do about a growth, in words."""

from collections.abc import Iterator

from rich.text import Text

from heapgraph.cli.render.layout import line
from heapgraph.cli.render.words import size, size_in_objects
from heapgraph.diagnosis.report import Remedy, Suspect


def known_words(remedy: Remedy) -> str:
    return f"{remedy.known}{', mostly harmless' if remedy.harmless else ''}. {remedy.why}"


def remedy_rows(remedy: Remedy | None) -> Iterator[tuple[str, Text]]:
    if remedy and remedy.known:
        yield "known as", line(known_words(remedy))
    if remedy and remedy.source:
        yield "see", line((remedy.source, "dim"))
    if remedy:
        yield "remedy", line(remedy.summary)


def freed_words(suspect: Suspect) -> str | None:
    if not suspect.freed_objects:
        return None
    count, freed = suspect.holder_count, suspect.freed_bytes or 0
    which = {1: "the holder", 2: "both holders"}.get(count, f"all {count:,} holders")
    words = f"{size_in_objects(freed, suspect.freed_objects)}, by emptying {which}"
    gained = (suspect.bytes[-1] or 0) - (suspect.bytes[0] or 0)
    if 2 * freed < gained:
        words += f". Something else also holds the rest of the {size(suspect.bytes[-1] or 0)}"
    return words


def freed_rows(suspect: Suspect) -> Iterator[tuple[str, Text]]:
    if words := freed_words(suspect):
        yield "frees", line(words)
