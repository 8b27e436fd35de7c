"""A forked dump takes little memory beside an application that keeps allocating."""

import threading
from contextlib import closing

import pytest

from heapgraph import attach
from support.live import anonymous_bytes, ruby_process

ROWS = """
Row = Struct.new(:id, :name, :tags, :meta)
def row(n); Row.new(n, "customer number #{n} of the shop", ["t#{n}"], { id: n }); end
ROWS = Array.new(200_000) { |n| row(n) }
300.times { Array.new(3000) { |n| row(n) } }
Thread.new { loop { Array.new(3000) { |n| row(n) }; sleep 0.05 } }
"""


@pytest.mark.extended
def test_the_process_and_its_copies_stay_small(version, tmp_path):
    with ruby_process(ROWS, version=version) as target, closing(attach(target.pid)) as process:
        before, seen = anonymous_bytes(target.pid), []
        dumping = threading.Thread(target=process.dump, args=[tmp_path / "1.json"])
        dumping.start()
        while dumping.is_alive():
            seen.append(anonymous_bytes(target.pid))
            dumping.join(0.05)
        after = anonymous_bytes(target.pid)
    (tmp_path / "1.json").unlink()
    bound = (
        1.6 if version == "2.7" else 1.3
    )  # up to 3.0, malloc's free blocks lie scattered between heap pages
    # A copy that ends between two reads is counted twice, so a lone reading is no peak.
    assert before < max(map(min, seen, seen[1:], seen[2:])) < bound * before
    assert after < 1.1 * before
