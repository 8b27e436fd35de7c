"""Undoes what other tools do to a record's values, where only one thing can be meant."""

import re
from typing import Any

from heapgraph.loader.readers.cruby.scanner import FLAG_KEYS, NUMBER_KEYS

Record = dict[str, Any]

_WHOLE_NUMBER = re.compile(r"(-?\d{1,20})(?:\.0*)?")
_FLAGS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}


def respelled(record: Record) -> Record:
    """A data frame writes 40 as 40.0 and an absent field as null; a CSV leaves everything a string."""
    fields = {key: value for key, value in record.items() if value is not None}
    for key in fields.keys() & NUMBER_KEYS:
        if number := _WHOLE_NUMBER.fullmatch(str(fields[key])):
            fields[key] = int(number[1])
    for key in fields.keys() & FLAG_KEYS:
        fields[key] = _FLAGS.get(str(fields[key]).lower(), fields[key])
    return fields


def odd_figure(record: Record) -> str | None:
    """The fault in a parsed record's numbers or flags, if any. It quotes nothing of the dump."""
    for key in sorted(record.keys() & NUMBER_KEYS):
        if type(record[key]) is not int:
            return f'"{key}" is not a whole number'
    for key in sorted(record.keys() & FLAG_KEYS):
        if type(record[key]) is not bool:
            return f'"{key}" is neither true nor false'
    return None


def odd_field(record: Record) -> str:
    """For a record that the scanner rejects."""
    return odd_figure(record) or 'an address is not written like "0x7f01", or a name is not a string'
