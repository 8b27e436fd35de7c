"""A file that cannot give a full answer gets a message that names the cause and the way out."""

import gzip
import json
import random
import re

import pytest

from heapgraph import DumpError
from heapgraph.loader.analysis.stages import analyse
from heapgraph.loader.outline.building import build_outline
from support.heaps import DATA, Heap, read_tables, unpacked

RECORD = b'{"address":"0x28", "type":"OBJECT", "memsize":40}\n'


@pytest.fixture(scope="module")
def clean():
    return unpacked("3.1")


def zstd(content):
    return (DATA / "cruby" / "ruby-3.1.json.zst").read_bytes()


def as_array(content):
    return b"[" + content.rstrip().replace(b"\n", b",") + b"]"


REFUSED = {
    "empty": (lambda content: b"", "is empty"),
    "text": (lambda content: b"Dear diary,\n", "not a Ruby heap dump"),
    "other JSON": (lambda content: b'[{"address": "12 High St", "type": "HOME"}]', "not a Ruby heap dump"),
    "UTF-16": (lambda content: content.decode().encode("utf-16"), "UTF-16"),
    "V8": (lambda content: b'{"snapshot":{"meta":{"node_fields":["type","name"]}}}', "V8 heap snapshot"),
    "only roots": (lambda content: content.splitlines()[0], "no objects"),
    "cut": (lambda content: content[: content.index(b"\n", 900_000) - 9], "in the middle of line"),
    "cut, then saved": (
        lambda content: content[: content.index(b"\n", 900_000) + 5] + b"\n",
        "in the middle of line",
    ),
    "cut gzip": (lambda content: gzip.compress(content)[:40_000], "--allow-truncated"),
    "gzip without its end": (lambda content: gzip.compress(content)[:-4], "--allow-truncated"),
    "gzip cut at once": (lambda content: gzip.compress(content)[:20], "compressed data"),
    "cut zstd": (lambda content: zstd(content)[:-9000], "--allow-truncated"),
    "cut array": (lambda content: as_array(content)[:900_000], "--allow-truncated"),
    "corrupt gzip": (lambda content: gzip.compress(content)[:9000] + bytes(90_000), "cut.json"),
    "twice": (lambda content: content * 2, "more than one dump"),
    "two processes": (lambda content: content + content.replace(b'"0x7f', b'"0x6e'), "more than one dump"),
    "carriage returns": (lambda content: content.replace(b"\n", b"\r"), "carriage return alone"),
    "sizes in words": (
        lambda content: re.sub(rb'"memsize":(\d+)', rb'"memsize":"\1 B"', content),
        '"memsize" is not a whole number',
    ),
    "a comma before each brace": (lambda content: content.replace(b"}\n", b",}\n"), "are not valid JSON"),
    "deep nesting": (lambda content: b"[" + RECORD + b"," + b"[" * 100_000, "levels deep"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_refused(cli, graph, clean, tmp_path, kind):
    change, words = REFUSED[kind]
    (tmp_path / "cut.json").write_bytes(change(clean))
    before = len(graph.dumps())
    result = cli("summary", tmp_path / "cut.json", status=1)
    assert words in result.stderr
    assert "hint: " in result.stderr
    assert (result.stdout, len(graph.dumps())) == ("", before)


def test_a_folder_a_missing_file_and_an_unreadable_one(cli, tmp_path):
    assert "is a folder" in cli("summary", tmp_path, status=1).stderr
    assert "no file" in cli("load", tmp_path / "gone.json", status=1).stderr
    # Even root cannot read a process's memory from its start.
    assert "Cannot read /proc/self/mem" in cli("summary", "/proc/self/mem", status=1).stderr


@pytest.mark.parametrize("kind", ["cut", "cut gzip", "cut array"])
def test_a_cut_file_loads_on_request_and_every_answer_says_so(cli, clean, tmp_path, kind):
    (tmp_path / "partial.json").write_bytes(REFUSED[kind][0](clean))
    summary = cli.json("summary", tmp_path / "partial.json", "--allow-truncated")
    assert summary["partial"]
    assert 1000 < summary["objects"] < 7065
    for command in (["top"], ["leaks"], ["query", "top-classes"], ["why", "String"]):
        assert "Partial dump" in cli(*command, summary["name"], status=None).stderr


@pytest.mark.parametrize(
    ("command", "formats"),
    [
        (["top"], "text json csv dot"),
        (["leaks"], "text json csv dot"),
        (["why", "String"], "text json dot"),
        (["query", "top-classes"], "text json csv"),
        (["flamegraph"], "folded svg speedscope json"),
        (["report"], "html markdown"),
    ],
)
def test_a_saved_answer_about_a_cut_file_says_so_itself(cli, clean, examples, tmp_path, command, formats):
    (tmp_path / "partial.json").write_bytes(REFUSED["cut"][0](clean))
    for each in formats.split():
        saved = cli(*command, tmp_path / "partial.json", "--allow-truncated", "--format", each).stdout
        assert re.search(r'[Pp]artial dump|"partial": true|,partial\n.*,true\n', saved), each
    assert "partial" not in cli("top", examples[0], "--format", "json").stdout


def test_a_cut_at_the_end_of_a_line_shows_in_dangling_references(cli, clean, tmp_path):
    (tmp_path / "short.json").write_bytes(clean[: clean.index(b"\n", 900_000) + 1])
    assert "objects that the file lacks" in cli.json("summary", tmp_path / "short.json")["warnings"][0]


def test_a_damaged_record_in_the_middle_is_reported(clean, tmp_path):
    lines = clean.splitlines(keepends=True)
    lines[500] = lines[500][:40] + b"\n"
    (tmp_path / "damaged.json").write_bytes(b"".join(lines))
    catalog = read_tables(tmp_path / "damaged.json", tmp_path).catalog
    assert (catalog.objects, catalog.skipped_lines) == (7064, 1)
    assert "line 501" in catalog.warnings[0]


def test_a_record_with_an_unreadable_field_is_reported(clean, tmp_path):
    (tmp_path / "odd.json").write_bytes(clean.replace(b'"memsize":40', b'"memsize":40.5', 2))
    catalog = read_tables(tmp_path / "odd.json", tmp_path).catalog
    assert (catalog.objects, catalog.skipped_lines) == (7063, 2)
    assert '2 records were skipped because "memsize"' in catalog.warnings[0]


def test_without_roots_counts_work_and_retainer_questions_refuse(cli, tmp_path):
    heap = Heap(0x740000000000)
    address = heap.string("new", file="app.rb", line=1, generation=3)
    heap.roots = {}
    file = heap.write(tmp_path / "since.json")
    assert cli.json("summary", file)["has_roots"] is False
    assert cli.json("top", file, "--by", "site")[0]["objects"] == 1
    for command in (["top"], ["leaks"], ["why", address]):
        assert "no GC roots" in cli(*command, file, status=1).stderr


def test_without_tracing_questions_about_sites_say_how_to_get_it(cli, tmp_path):
    file = Heap(0x741000000000).write(tmp_path / "untraced.json")
    assert "trace_object_allocations_start" in cli("top", file, "--by", "site", status=1).stderr


def test_a_budget_that_cannot_be_kept_is_refused(cli, tmp_path):
    file = Heap(0x742000000000).write(tmp_path / "budget.json")
    assert "Pass --memory 0.4GB" in cli("summary", file, "--memory", "10MB", status=1).stderr
    assert cli.json("summary", file, "--memory", "0.4GB")["objects"] == 1


@pytest.mark.parametrize("seed", range(8))
def test_mangled_lines_are_read_or_refused_but_never_crash(clean, tmp_path, seed):
    rng = random.Random(seed)
    quirks = b"".join(file.read_bytes()[:900] + b"\n" for file in sorted((DATA / "quirks").glob("*.jsonl")))
    lines = clean.splitlines(keepends=True)[:4] + rng.sample(quirks.splitlines(keepends=True), 40)
    pieces = [
        b'"',
        b"\\",
        b"\n",
        b"{",
        b"}",
        b"[",
        b"]",
        b",",
        b"\0",
        b"\xff",
        b"\\u",
        b"-",
        b"9" * 30,
        b'", "line":',
    ]
    read = 0
    for _ in range(25):
        content = bytearray(b"".join(lines))
        for _ in range(rng.randint(1, 30)):
            at = rng.randrange(len(b"".join(lines[:4])), len(content))
            content[at : at + rng.randint(0, 4)] = rng.choice(pieces)
        (tmp_path / "mangled.json").write_bytes(content)
        try:
            tables = read_tables(tmp_path / "mangled.json", tmp_path, allow_truncated=True)
        except DumpError:
            continue
        graph, facts = build_outline(tables, *analyse(tables))
        assert facts["objects"] <= content.count(b"address")
        json.dumps(graph, default=list, ensure_ascii=False).encode()
        read += 1
    assert read
