"""Values stay out when asked, and text from a dump stays text."""

import csv
import io
import json

import pytest

from heapgraph.database.address import configured_address
from support.heaps import Heap, read_tables

SECRET = "hunter2-c0ffee"
HOSTILE = "=cmd|\x1b[2J\x1b]0;x\x07[bold red]`;\"'</script>\u202e$dump\\u0022\n"


def dumps_with(folder, base, text, class_name="Account", **traced):
    files = []
    for count in (100, 200, 300):
        heap = Heap(base)
        table = heap.hash({})
        heap.module("Vault", table)
        for index in range(count):
            value = heap.instance(class_name, heap.string(text), memsize=300, **traced)
            heap.refer(table, heap.string(f"{text}{index}", frozen=True), value)
        heap.records[table]["size"] = count
        files.append(heap.write(folder / f"vault-{count}.json"))
    return files, table, value


def test_a_redacted_load_leaves_the_secret_nowhere(cli, graph, home, tmp_path):
    files, table, value = dumps_with(tmp_path, 0x760000000000, SECRET)
    shown = [cli("load", *files, "--redact")]
    # Without the flag too: a dump that was loaded redacted stays so.
    last = files[-1]
    for arguments in (
        *(["leaks", *files], ["why", "Account", last], ["show", table, last], ["top", last, "-n", "500"]),
        *(["diff", *files, "--by", "object"], ["walk", last, "--address", value], ["flamegraph", last]),
    ):
        shown.append(cli(*arguments, "--format", "json"))
    shown += [cli("report", *files), cli("export", last, "--format", "alienist")]
    assert json.loads(shown[1].stdout)["verdict"] == "leak"
    assert "Vault → Hash[…] → Account" in json.loads(shown[2].stdout)["paths"][0]["text"]
    assert SECRET not in repr(shown)

    cypher = "MATCH (n {dump: $dump}) RETURN n, [(n)-[r]->() | r] AS edges"
    assert SECRET not in repr(graph.cypher(cypher, {"dump": "vault-300"}))
    # Neo4j's transaction log has every value that was ever sent to it.
    assert [file for file in home.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()] == []

    copies = (
        "MATCH (s:Object {dump: $dump, class: 'String'}) RETURN s.value_hash, count(*) AS n ORDER BY n DESC"
    )
    assert graph.cypher(copies, {"dump": "vault-300"})[0]["n"] == 300


@pytest.mark.parametrize(
    ("uri", "is_local"),
    [("bolt://localhost", True), ("neo4j://[::1]:7", True), ("neo4j+s://db.example", False)],
)
def test_which_servers_get_values_by_default(uri, is_local):
    assert configured_address(uri, None, None, None).is_loopback == is_local


def test_a_password_in_the_uri_is_not_repeated(cli):
    assert SECRET not in cli("dumps", "--uri", f"bolt://neo4j:{SECRET}@127.0.0.1:1", status=2).stderr


def test_hostile_text_stays_text(cli, tmp_path):
    files, table, value = dumps_with(tmp_path, 0x761000000000, HOSTILE, HOSTILE, file=HOSTILE, line=1)
    (suspect,) = cli.json("leaks", *files)["suspects"]
    assert (suspect["class"], suspect["sites"][0]["site"]) == (HOSTILE, f"{HOSTILE}:1")
    assert cli.json("cypher", suspect["cypher"])[0]["counts"] == [100, 200, 300]
    last = files[-1]
    for arguments in (
        *(["leaks", *files], ["why", HOSTILE, last], ["show", table, last], ["show", value, last]),
        *(["summary", last], ["top", last, "--by", "site"], ["top", last, "--by", "class"]),
    ):
        text = cli(*arguments).stdout
        assert "[bold red]" in text
        assert not set(text) & set("\x1b\x07\u202e")
        cells = [
            cell for row in csv.reader(io.StringIO(cli(*arguments, "--format", "csv").stdout)) for cell in row
        ]
        assert not [cell for cell in cells if cell.startswith("=") or "\x1b" in cell]
    assert "\x1b" not in cli("why", HOSTILE + "x", last, status=1).stderr


def test_redact_is_refused_for_a_name_that_was_loaded_with_its_strings(cli, graph, examples):
    name = graph.dump(examples[0]).name
    assert "cannot hide them" in cli("export", name, "--redact", status=2).stderr


def test_a_cut_record_does_not_take_the_next_ones_value_for_its_file(tmp_path):
    (tmp_path / "joined.json").write_text(
        '{"address":"0x28", "type":"OBJECT", "file":"app'
        f'{{"address":"0x50", "type":"STRING", "value":"{SECRET}", "memsize":40}}\n'
        '{"address":"0x78", "type":"OBJECT", "memsize":40}\n'
    )
    catalog = read_tables(tmp_path / "joined.json", tmp_path).catalog
    assert (catalog.sites, catalog.repaired_lines, catalog.skipped_lines) == ([], 0, 1)
