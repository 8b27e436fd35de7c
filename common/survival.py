"""How the objects of one owner path came and went. The loader works it out, and the verdict weighs it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Survival:
    """Lists have a figure for each dump. Objects in holders that have not gained lately are left out."""

    on_path: list[int]  # all of them, also where their holder lay on another path then
    held: list[int]
    kept: list[int]  # of `held`, those that the dump before had too
    still_held: list[int]  # of `held`, those that the last dump has too
    is_exact: bool  # tracing tells a new object from an old one in the same slot

    # The rest is about the objects that arrived in the last interval.
    appended: int  # how many joined older objects in their holder
    reparented: int  # how many existed before, elsewhere
    newest: str | None  # the address of such an object
    generations: int | None  # in how many GC generations they were made
    interval_generations: int | None

    is_rewritten: bool  # the string that grew begins differently, so it was emptied in between
    limits: dict[str, int]  # the bounds beside the fullest holder, by name

    @property
    def arrivals(self) -> list[int]:
        """For each interval."""
        return [held - kept for held, kept in zip(self.held[1:], self.kept[1:], strict=True)]

    @property
    def releases(self) -> list[int]:
        return [held - kept for held, kept in zip(self.held, self.kept[1:], strict=False)]
