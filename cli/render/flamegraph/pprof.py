"""A flamegraph as pprof's profile: a gzipped protocol buffer, with the field numbers of `profile.proto`."""

import gzip

from heapgraph import Flamegraph
from heapgraph.cli.render.flamegraph.places import place_of
from heapgraph.cli.render.flamegraph.words import caveats, title
from heapgraph.cli.render.words import safe

_SAMPLE_TYPE, _SAMPLE, _MAPPING, _LOCATION, _FUNCTION, _STRING_TABLE, _COMMENT = 1, 2, 3, 4, 5, 6, 13
_HAS_FUNCTIONS = 7  # of a mapping; without it pprof looks for a binary to take names from
# As in Go's heap profiles, which viewers know.
_SAMPLE_TYPES = {"bytes": ("inuse_space", "bytes"), "count": ("inuse_objects", "count")}


def as_pprof(graph: Flamegraph) -> bytes:
    strings, locations = {"": 0}, dict[str, int]()

    def string(text: str) -> int:
        return strings.setdefault(safe(text), len(strings))

    fields = [_message(_SAMPLE_TYPE, *map(string, _SAMPLE_TYPES[graph.unit]))]
    for frame in graph.frames:
        stack = (locations.setdefault(name, len(locations) + 1) for name in reversed(frame.stack))
        sample = _bytes(1, b"".join(map(_varint, stack))) + _number(2, frame.weight(graph.unit))
        fields.append(_bytes(_SAMPLE, sample))
    fields.append(_bytes(_MAPPING, _number(1, 1) + _number(_HAS_FUNCTIONS, 1)))
    for name, number in locations.items():
        place = place_of(name)
        # A function has no system name, or pprof would demangle `Foo::Bar` as C++.
        function = _number(1, number) + _number(2, string(place.caption if place else name))
        fields.append(_bytes(_FUNCTION, function + _number(4, string(place.file if place else ""))))
        line = _message(4, number, max(place.line or 0, 0) if place else 0)
        fields.append(_bytes(_LOCATION, _number(1, number) + _number(2, 1) + line))
    fields += [_number(_COMMENT, string(text)) for text in (title(graph), *caveats(graph))]
    fields += [_bytes(_STRING_TABLE, text.encode()) for text in strings]
    return gzip.compress(b"".join(fields), mtime=0)


def _message(field: int, *numbers: int) -> bytes:
    """One whose fields are these numbers, from field 1 on."""
    return _bytes(field, b"".join(_number(at, number) for at, number in enumerate(numbers, 1)))


def _number(field: int, value: int) -> bytes:
    return _varint(field << 3) + _varint(value)


def _bytes(field: int, content: bytes) -> bytes:
    return _varint(field << 3 | 2) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    low, rest = value & 0x7F, value >> 7
    return bytes([low | 0x80]) + _varint(rest) if rest else bytes([low])
