"""Ruby's own GC is the judge: what `whatif` promises must be gone from the next dump."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from heapgraph.api.whatif import whatif
from support.outside import ruby

CLASSES = """
require "objspace"
KINDS = []
Thread.new { 200.times { KINDS << Class.new { def label() "a kind" end }; KINDS.last.new.label } }.join
dump = lambda do |name|
  2.times { GC.start }
  File.write(File.join(ARGV[0], name), ObjectSpace.dump_all(output: :string))
end
Thread.new { dump.("full.json") }.join
Thread.new { KINDS.clear }.join
Thread.new { dump.("none.json") }.join
puts ObjectSpace.dump(KINDS)[/0x\\h+/]
"""
OTHER_RUBIES = [pytest.param(version, marks=pytest.mark.extended) for version in ("3.4", "4.0")]


def planted(path):
    """The objects and bytes of the script's own data, by class, read without heapgraph."""
    records = [json.loads(line) for line in path.read_text(errors="replace").splitlines()]
    by_address = {record.get("address"): record for record in records}
    names = {address: record.get("name") for address, record in by_address.items()}
    found = {
        record["address"] for record in records if names.get(record.get("class", "")) in ("Login", "Job")
    }
    found |= {record["address"] for record in records if re.fullmatch(r"id:\d+", record.get("value", ""))}
    for _ in range(2):
        held = {each for address in found for each in by_address[address].get("references", [])}
        found |= {each for each in held if by_address[each]["type"] in ("STRING", "ARRAY")}
    totals = Counter()
    for record in (by_address[address] for address in found):
        if record.get("value") != "shared by all":
            name = names[record["class"]] if "class" in record else f"(hidden {record['type'].title()})"
            totals.update({(name, "objects"): 1, (name, "bytes"): record["memsize"]})
    return totals


def promised(result):
    rows = [row for row in result.classes if row["class"] != "(hidden Array)"]
    return {(row["class"], unit): row[unit] for row in rows for unit in ("objects", "bytes")}


@pytest.mark.parametrize("version", [None, *OTHER_RUBIES])
def test_the_gc_frees_what_was_promised(graph, tmp_path, version):
    script = Path(__file__).with_name("clearing.rb")
    by_id, *others = subprocess.check_output(
        [ruby(version), "--disable-gems", script, tmp_path], text=True
    ).split()
    full, one, none = (planted(tmp_path / f"{name}.json") for name in ("full", "one", "all"))
    dump = graph.dump(tmp_path / "full.json")

    first = whatif(dump, by_id)

    assert promised(first) == full - one
    assert promised(first)["Login", "objects"] == 250
    assert (first.still_held_by[0]["address"], first.still_held_by[0]["objects"]) == (others[0], 250)
    assert promised(whatif(dump, by_id, *others)) == full - none
    assert (full - none)["Job", "objects"] == 500


@pytest.mark.parametrize("version", [None, *OTHER_RUBIES])
def test_a_call_cache_keeps_no_class(graph, tmp_path, version):
    holder = subprocess.check_output(
        [ruby(version), "--disable-gems", "-e", CLASSES, tmp_path], text=True
    ).strip()
    full, none = (graph.dump(tmp_path / f"{name}.json") for name in ("full", "none"))
    before, after = (
        next(row for row in dump.top("class", 50) if row["class"] == "Class") for dump in (full, none)
    )

    classes = next(row for row in whatif(full, holder).classes if row["class"] == "Class")

    # Each has a metaclass. The method that was called last stays in a cache, and does keep its class.
    assert before["objects"] - after["objects"] >= 396
    assert classes["objects"] == pytest.approx(before["objects"] - after["objects"], abs=2)
    assert classes["bytes"] == pytest.approx(before["bytes"] - after["bytes"], rel=0.05)
