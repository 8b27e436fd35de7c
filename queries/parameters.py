"""A query's parameters: declaring them, checking values, and writing values into Cypher for pasting."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from heapgraph.common.arguments import is_address
from heapgraph.common.errors import UsageError

_DECLARATION = re.compile(r"(\w+) (\w+)(?: = (.*?))?(?: - (.*))?")
# Comments and strings come first, so that a `$` inside them is left alone.
_TOKEN = re.compile(r"""//[^\n]*|/\*.*?\*/|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|\$(\w+)""", re.DOTALL)


def _address(value: Any) -> str:
    if isinstance(value, int):
        return hex(value)
    if not is_address(value):
        raise ValueError
    return hex(int(value, 16))


def _count(value: Any) -> int:
    number = int(value)
    if not 0 <= number < 1 << 63:
        raise ValueError
    return number


def _boolean(value: Any) -> bool:
    return {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}[str(value).lower()]


def _list(value: Any) -> list[Any]:
    return (
        [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else list(value)
    )


_TYPES: dict[str, tuple[Callable[[Any], Any], str]] = {
    "str": (str, "text"),
    "int": (_count, "a whole number, 0 or more"),
    "float": (float, "a number"),
    "bool": (_boolean, "true or false"),
    "list": (_list, "a list with commas"),
    "address": (_address, "an address such as 0x7f31c8a04e10"),
    "addresses": (lambda value: [*map(_address, _list(value))], "addresses with commas"),
    "class": (str, "a class's full name"),
    "ancestor": (str, "a class's full name"),
    "site": (str, "file:line"),
    "tag": (str, "a tag's key"),
    "tags": (_list, "key=value pairs with commas"),
    "dump": (str, "a dump's name"),
    "dumps": (_list, "names of dumps with commas"),
}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    description: str
    required: bool
    default: Any = None

    @classmethod
    def parse(cls, declaration: str) -> Self:
        """From `limit int = 20 - Rows to return.` The default `null` makes it optional."""
        match = _DECLARATION.fullmatch(declaration)
        if not match or match[2] not in _TYPES:
            raise ValueError(
                f"write `param: {declaration}` as `param: NAME TYPE [= DEFAULT] - MEANING`, "
                f"with a type out of {', '.join(_TYPES)}"
            )
        name, type_name, default, description = match.groups()
        if (name, type_name) == ("dump", "str"):
            type_name = "dump"
        if default in (None, "null"):
            return cls(name, type_name, description or "", required=default is None)
        try:
            return cls(name, type_name, description or "", False, _TYPES[type_name][0](default.strip("\"'")))
        except (ValueError, KeyError):
            raise ValueError(f"the default of {name} must be {_TYPES[type_name][1]}") from None

    def accepts(self, value: Any) -> bool:
        try:
            self.convert(value)
        except UsageError:
            return False
        return True

    def convert(self, value: Any) -> Any:
        convert, expected = _TYPES[self.type]
        try:
            return None if value is None else convert(value)
        except (ValueError, KeyError, TypeError):
            raise UsageError(f"{self.name} must be {expected}, not {value!r}.") from None


def used_in(cypher: str) -> set[str]:
    return {match[1] for match in _TOKEN.finditer(cypher) if match[1]}


def inline(cypher: str, values: Mapping[str, Any]) -> str:
    """Write the values into the text, so that it runs wherever it is pasted."""
    return _TOKEN.sub(lambda match: literal(values[match[1]]) if match[1] in values else match[0], cypher)


def literal(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    return '"' + "".join(map(_escaped, value, " " + value)) + '"'


def _escaped(character: str, previous: str) -> str:
    # Neo4j expands \u escapes before it looks for quotes, so a backslash must never stand before a `u`.
    if previous + character == "\\u":
        return "\\u0075"
    return json.dumps(character, ensure_ascii=not character.isprintable())[1:-1]
