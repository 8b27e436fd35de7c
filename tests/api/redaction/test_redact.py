import gzip
import json
import os
import re

import numpy as np
import pytest
from xopen import xopen

from heapgraph import DumpError
from heapgraph.api.redaction.files import redact
from heapgraph.common.origins import APPLICATION, gem_of
from support import live
from support.heaps import DATA, Heap, read_tables

SECRET = "hunter2"
STAND_IN = re.compile("redacted_[0-9a-f]{16}")


def small(path, *values):
    heap = Heap()
    heap.module("Vault", heap.array([heap.string(value) for value in values or [SECRET]]))
    path.parent.mkdir(exist_ok=True)
    return heap.write(path)


def records(path):
    with xopen(path) as file:
        return [json.loads(line) for line in file]


def values(path):
    return [record["value"] for record in records(path) if "value" in record]


def assert_same_heap(original, copy, scratch):
    first, second = (read_tables(path, scratch, allow_truncated=True) for path in (original, copy))
    for column in ("address", "bytes", "used_bytes", "length", "generation", "edge_offsets", "edge_target"):
        assert np.array_equal(*(np.sort(getattr(each, column)) for each in (first, second))), column
    assert first.catalog.partial == second.catalog.partial
    return first.catalog, second.catalog


def test_equal_strings_stay_equal_within_one_call_only(cli, tmp_path):
    first = small(tmp_path / "1.json", "a", 'quo"te', "a", "", "b")
    second = small(tmp_path / "2.json", 'quo"te', "a")
    second.write_text("".join(json.dumps(record, sort_keys=True) + "\n" for record in records(second)))
    listed = cli.json("redact", first, second, "-o", tmp_path / "out")
    a, quote, again, empty, b = values(tmp_path / "out" / "1.json")
    assert (a, empty, len({a, quote, b})) == (again, "", 3) and STAND_IN.fullmatch(a)
    assert values(tmp_path / "out" / "2.json") == [quote, a]
    assert [row["values"] for row in listed] == [4, 2]
    redact([first], tmp_path / "other.json")
    assert a not in values(tmp_path / "other.json")


@pytest.mark.parametrize("version", ["2.3", "2.7", "3.3", "4.0"])
def test_nothing_but_values_changes_in_a_real_dump(tmp_path, version):
    original = DATA / "cruby" / f"ruby-{version}.json.zst"
    [written] = redact([original], tmp_path / "copy.json")
    assert written.dropped_lines == 0 and written.values > 1000
    for before, after in zip(records(original), records(written.file), strict=True):
        if before.get("value"):
            assert STAND_IN.search(after["value"])
            after["value"] = before["value"]
        assert before == after


def test_lines_of_invalid_json_keep_their_objects(tmp_path):
    original = small(tmp_path / "quirks.json")
    quirks = [
        path for name in ("file", "method", "value") for path in (DATA / "quirks").glob(f"{name}-*.jsonl")
    ]
    text = b"".join(path.read_bytes() for path in quirks)
    numbers = iter(range(0x1000, 0x10000, 40))
    text = re.sub(rb'(?<="address":")0x\w+', lambda _: hex(next(numbers)).encode(), text)
    original.write_bytes(original.read_bytes() + text)
    [written] = redact([original], tmp_path / "copy.json")
    before, after = assert_same_heap(original, written.file, tmp_path)
    assert before.repaired_lines > 3 and written.dropped_lines == 0
    assert len(before.sites) == len(after.sites)
    assert all(STAND_IN.search(value) for value in values(written.file) if value)


@pytest.mark.parametrize(
    ("name", "rewrite"),
    [
        ("array.json", lambda found: json.dumps(found, indent=2).encode()),
        ("pretty.json", lambda found: "\n".join(json.dumps(each, indent=1) for each in found).encode()),
        ("windows.json", lambda found: "\r\n".join(map(json.dumps, found)).encode("utf-8-sig")),
        ("packed.json.gz", lambda found: gzip.compress("\n".join(map(json.dumps, found)).encode())),
    ],
)
def test_other_layouts(tmp_path, name, rewrite):
    plain = small(tmp_path / "plain.json")
    (tmp_path / name).write_bytes(rewrite(records(plain)))
    redact([tmp_path / name], f"{tmp_path}/out/")
    copy = tmp_path / "out" / name
    assert SECRET not in str(records(copy))
    assert copy.read_bytes().startswith(b"\x1f\x8b") == name.endswith(".gz")
    assert_same_heap(plain, copy, tmp_path)


def test_whatever_is_not_a_known_part_of_a_record_is_dropped(tmp_path):
    original = small(tmp_path / "noisy.json")
    noise = [
        f"password={SECRET}",
        f'{{"type":"login", "address":"{SECRET} Street", "name":"{SECRET}"}}',
        f'INFO {SECRET} {{"address":"0x10", "type":"OBJECT", "memsize":40}}',
        f'{{"address":"0x20", "type":"OBJECT", "message":"{SECRET}", "flags":{{"x":"{SECRET}"}}}}',
        f'{{"address":"0x30", "type":"STRING", "value":"{SECRET}", "value":"{SECRET}", "memsize":40}}',
        f'{{"address":"0x40", "type":"STRING", "value":"{SECRET}',
        f'{{"address":"0x50", "type":"OBJECT", "file":"a{{"address":"0x60", "type":"STRING", '
        f'"value":"{SECRET}", "file":"b.rb", "line":1}}',
        f'{{"address":"0x70", "type":"OBJECT", "file":"a\n{SECRET}\nb.rb", "line":1}}',
    ]
    original.write_text("\n".join([*noise, original.read_text()]))
    [written] = redact([original], tmp_path / "copy.json")
    assert SECRET not in (tmp_path / "copy.json").read_text()
    assert written.dropped_lines == 4
    assert {0x10, 0x20, 0x30, 0x70} < set(read_tables(written.file, tmp_path).address.tolist())


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda text: b"[" + text.replace(b"}\n", b"},")])
def test_the_copy_of_a_cut_dump_is_still_cut(cli, tmp_path, pack):
    original = small(tmp_path / "cut.json", *(f"{SECRET}{number}" for number in range(15_000)))
    original.write_bytes(pack(original.read_bytes())[:-300])
    assert "is cut" in cli("redact", original, "-o", tmp_path / "copy.json").stderr
    assert SECRET not in (tmp_path / "copy.json").read_text()
    with pytest.raises(DumpError, match="stops in the middle"):
        read_tables(tmp_path / "copy.json", tmp_path)


def test_a_sidecar_keeps_its_names_and_loses_its_keys(cli, tmp_path):
    code = f"module Vault; KEYS = {{ {SECRET}: +'a', '{SECRET}s' => +'b', 4111111111111111 => +'c' }}; end"
    with live.ruby_process(code) as process:
        process.ask(f"Heapgraph.dump({str(tmp_path / '1.json')!r})")
    names = tmp_path / "1.json.names"
    assert SECRET.encode() in names.read_bytes()
    [written] = redact([tmp_path / "1.json"], tmp_path / "copy.json")
    for path in (tmp_path / "copy.json", tmp_path / "copy.json.names"):
        assert not re.search(f"{SECRET}|4111111111111111".encode(), path.read_bytes())
        assert path.stat().st_mode & 0o777 == 0o600
    heap = live.Heap(tmp_path / "copy.json")
    assert heap.catalog.warnings == [] and heap.catalog.process["pid"] == process.pid
    keys = heap.named(heap.named(heap.module("Vault"))["::KEYS"])
    assert len(keys) == 3 and all(map(STAND_IN.search, keys))
    assert written.sidecar == str(tmp_path / "copy.json.names")

    names.write_bytes(names.read_bytes()[:-20])
    small(tmp_path / "1.json")
    assert (
        "is cut short, so it was left out"
        in cli("redact", tmp_path / "1.json", "-o", tmp_path / "b.json").stderr
    )
    assert not (tmp_path / "b.json.names").exists()


def test_the_verdict_is_the_same(graph, examples, tmp_path):
    def findings(paths):
        leaks = graph.leaks(*paths)
        suspects = [
            (each.class_name, each.counts, each.bytes, each.fingerprint, each.sites)
            for each in leaks.suspects
        ]
        return leaks.verdict, leaks.heap_bytes, suspects

    copies = [written.file for written in redact(examples, tmp_path / "public")]
    assert findings(examples)[0] == "leak"
    assert findings(copies) == findings(examples)


def test_the_copy_still_tells_the_classes_of_libraries_from_the_applications(tmp_path):
    def is_own(path):
        files = read_tables(path, tmp_path).catalog.class_files
        return {name: gem_of(file) == APPLICATION for name, file in files.items()}

    with live.ruby_process("require 'logger'; LOG = Logger.new($stderr)") as process:
        process.ask(f"Heapgraph.dump({str(tmp_path / '1.json')!r})")
    [written] = redact([tmp_path / "1.json"], tmp_path / "copy.json")
    original = is_own(tmp_path / "1.json")
    assert is_own(written.file) == original and False in original.values()


def test_files_of_one_name_do_not_collide_and_keep_their_times(tmp_path):
    (tmp_path / "old").mkdir()
    folders = ["web", "jobs", "old/web"]
    originals = [small(tmp_path / folder / "1.json", *"abc"[: at + 1]) for at, folder in enumerate(folders)]
    os.utime(originals[0], (1000, 1000))
    redact(originals, tmp_path / "out")
    counts = {path.name: len(values(path)) for path in (tmp_path / "out").iterdir()}
    assert counts == {"web-1.json": 1, "jobs-1.json": 2, "web-2-1.json": 3}
    assert (tmp_path / "out" / "web-1.json").stat().st_mtime == 1000


@pytest.mark.parametrize("target", ["1.json", ".", "link.json", "1.json.gz", "1.json.names"])
def test_an_original_is_never_overwritten(cli, tmp_path, target):
    original = small(tmp_path / "1.json")
    (tmp_path / "1.json.names").write_text(SECRET)
    (tmp_path / "link.json").symlink_to(original)
    assert "an original" in cli("redact", original, "-o", tmp_path / target, status=2).stderr
    assert values(original) == [SECRET] and (tmp_path / "1.json.names").read_text() == SECRET


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"JAVA PROFILE 1.0.2\0", "HPROF"),
        (b"", "not a CRuby heap dump"),
        (gzip.compress(b"x")[:12], "is cut"),
    ],
)
def test_another_format_is_refused_and_nothing_is_written(cli, tmp_path, content, cause):
    (tmp_path / "2.json").write_bytes(content)
    refusal = cli("redact", small(tmp_path / "1.json"), tmp_path / "2.json", "-o", tmp_path / "out", status=1)
    assert cause in refusal.stderr
    assert ("dump again" if cause == "is cut" else "heapgraph export FILE --redact") in refusal.stderr
    assert not list((tmp_path / "out").iterdir())


def test_several_dumps_need_a_folder(cli, tmp_path):
    originals = [small(tmp_path / name) for name in ("1.json", "2.json")]
    assert "folder" in cli("redact", *originals, "-o", tmp_path / "all.json", status=2).stderr


def test_it_needs_no_database(cli, tmp_path):
    cli(
        "redact",
        small(tmp_path / "1.json"),
        "-o",
        tmp_path / "2.json",
        env={"HEAPGRAPH_HOME": str(tmp_path / "home")},
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1.json", "2.json"]


def test_a_size_that_cannot_be_read_is_not_lost_in_silence(tmp_path):
    heap = Heap(0x7B1000000000)
    heap.module("Odd", heap.instance("Thing", memsize="40 B"), heap.instance("Thing"))
    log = '{"type":null,"address":"1 Main St"}\n'
    (tmp_path / "odd.json").write_text(heap.write(tmp_path / "plain.json").read_text() + log)
    (copy,) = redact([tmp_path / "odd.json"], tmp_path / "copy.json")
    assert copy.dropped_lines == 2
    assert "1 damaged records" in read_tables(copy.file, tmp_path).catalog.warnings[0]
