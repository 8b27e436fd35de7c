"""A file as people really have it gives the same answer as the clean one."""

import gzip
import json
import random
import re
import subprocess

import pytest

from heapgraph.loader.analysis.stages import analyse
from heapgraph.loader.outline.building import build_outline
from support import outside
from support.heaps import read_tables, unpacked

LOG = b"I, [2026-01-05T10:00:00 #4242]  INFO -- : dumping\n"


@pytest.fixture(scope="module")
def clean():
    return unpacked("3.4")


def answer(file):
    """The whole outline, and the lines that were skipped."""
    tables = read_tables(file, file.parent)
    graph, facts = build_outline(tables, *analyse(tables))
    return (json.dumps(graph, default=list), {**facts, "skipped_lines": None}), facts["skipped_lines"]


@pytest.fixture(scope="module")
def expected(clean, tmp_path_factory):
    file = tmp_path_factory.mktemp("clean") / "clean.json"
    file.write_bytes(clean)
    return answer(file)[0]


def records(content):
    return [json.loads(line) for line in content.splitlines()]


def shuffled_keys(content):
    rng = random.Random(1)
    return "\n".join(
        json.dumps(dict(rng.sample(list(each.items()), len(each)))) for each in records(content)
    ).encode()


def between(content, extra):
    lines = content.splitlines(keepends=True)
    return b"".join([*lines[:3000], extra, *lines[3000:]])


def addresses(content, spell):
    return re.sub(rb'"0x([0-9a-f]+)"', lambda match: b'"%b"' % spell(match[1]), content)


def values(content, spell):
    return [{key: spell(value) for key, value in each.items()} for each in records(content)]


def lines(found):
    return "\n".join(map(json.dumps, found)).encode()


def as_a_data_frame(content):
    found = values(content, lambda value: float(value) if isinstance(value, int) else value)
    columns = dict.fromkeys(key for each in found for key in each)
    return lines(columns | each for each in found)


def quoted(content):
    return values(content, lambda value: json.dumps(value) if isinstance(value, int) else value)


VARIANTS = {
    "a comma after each line": (lambda content: content.replace(b"}\n", b"},\n"), 0),
    "decimals and nulls": (as_a_data_frame, 0),
    "crlf": (lambda content: content.replace(b"\n", b"\r\n"), 0),
    "bom": (lambda content: b"\xef\xbb\xbf" + content, 0),
    "blank lines": (lambda content: b"\n" + content.replace(b"\n", b"\n  \n"), 0),
    "no final newline": (bytes.rstrip, 0),
    "log above and below": (lambda content: LOG + b"[info] {starting}\n" + content + LOG, 3),
    "log between": (lambda content: between(content, LOG + b'{"level":"info","type":"request"}\n'), 2),
    "log with an object in it": (lambda content: content + b'done: {"address":"12 High St"} #<Foo:0x1>\n', 1),
    "keys in another order": (shuffled_keys, 0),
    "upper-case addresses": (lambda content: addresses(content, lambda digits: b"0X" + digits.upper()), 0),
    "padded addresses": (lambda content: addresses(content, lambda digits: b"0x" + digits.zfill(16)), 0),
    "free slots": (
        lambda content: between(content, b'{"address":"0x10", "type":"NONE", "class":"0x38"}\n'),
        0,
    ),
    "array": (lambda content: json.dumps(records(content)).encode(), 0),
    "pretty array with bom": (lambda content: json.dumps(records(content), indent=2).encode("utf-8-sig"), 0),
    "pretty records": (
        lambda content: "\r\n".join(json.dumps(r, indent=2) for r in records(content)).encode(),
        0,
    ),
    "gzip under another name": (gzip.compress, 0),
    "gzip in two members": (lambda content: gzip.compress(content[:999]) + gzip.compress(content[999:]), 0),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_same_answer(clean, expected, tmp_path, variant):
    change, skipped = VARIANTS[variant]
    file = tmp_path / "héap dump, 1.zst"
    file.write_bytes(change(clean))
    assert answer(file) == (expected, skipped)


@pytest.mark.parametrize("layout", [lines, lambda found: json.dumps(found).encode()])
def test_quoted_numbers_and_flags(clean, expected, tmp_path, layout):
    (tmp_path / "quoted.json").write_bytes(layout(quoted(clean)))
    assert answer(tmp_path / "quoted.json") == (expected, 0)


@pytest.mark.parametrize("flags", [[], ["--slurp"], ["--compact-output", "--sort-keys"]])
def test_as_jq_leaves_it(clean, expected, tmp_path, flags):
    file = tmp_path / "jq.json"
    file.write_bytes(
        subprocess.run(
            [outside.program("jq"), *flags, "."], input=clean, capture_output=True, check=True
        ).stdout
    )
    assert answer(file) == (expected, 0)


def test_records_that_straddle_blocks(clean, expected, tmp_path, monkeypatch):
    monkeypatch.setattr("heapgraph.loader.readers.cruby.blocks.BLOCK_BYTES", 20_000)
    file = tmp_path / "blocks.json"
    file.write_bytes(clean)
    assert answer(file) == (expected, 0)


def test_a_full_dump_of_a_real_ruby_counts_no_free_slots(tmp_path):
    script = 'require "objspace"; GC.start; File.open(ARGV[0], "w") { |f| ObjectSpace.dump_all(output: f, full: true) }'
    file = tmp_path / "full.json"
    subprocess.run([outside.ruby(), "--disable-gems", "-e", script, file], check=True)
    types = [record["type"] for record in records(file.read_bytes())]
    assert "NONE" in types
    assert read_tables(file, tmp_path).catalog.objects == sum(
        each not in ("NONE", "ROOT", "SHAPE") for each in types
    )
