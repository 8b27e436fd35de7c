"""How the agent finds, in a running process, a holder that a dump has shown."""

from typing import NamedTuple


class LocatorStep(NamedTuple):
    name: str  # of the reference, as in a path; empty if it has none that lasts
    class_name: str


class Locator(NamedTuple):
    """The references that lead to a holder, from an object that stays where it is."""

    address: int  # 0 stands for the global variables
    class_name: str
    steps: list[LocatorStep]
