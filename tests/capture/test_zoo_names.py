"""The leak zoo, dumped through the agent: each holder's path must read as the answer does.

That `leaks` finds these holders is for tests/api/leaks to show, so no database is needed here.
"""

import json
import os
import re
import shutil
import subprocess

import pytest

from heapgraph.api.live import agent_path
from support import outside
from support.jruby import Heap
from support.live import need_gem

ZOO = outside.PROJECT / "tests" / "zoo"
PLAIN_DUMP = 'File.open(path, "w") { |file| ObjectSpace.dump_all(output: file) }'
LAST_DUMP_WITH_NAMES = 'Heapgraph.dump(path) if path.end_with?("3.json")'
QUICK = ["logins", "tracing", "widgets"]
OTHERS = ["audit", "editor", "outbox", "pricing", "rails_timing", "serializers", "tenants", "transcript"]


def slow(case, ruby=None):
    return pytest.param(case, ruby, marks=pytest.mark.extended)


@pytest.mark.parametrize(
    ("case", "ruby"),
    [
        *((case, None) for case in QUICK),
        *map(slow, OTHERS),
        *(slow(case, "4.0") for case in ("audit", "tracing")),
    ],
)
def test_paths_have_the_names_of_the_answer(case, ruby, tmp_path):
    if case.startswith("rails"):
        need_gem("rails")
    harness = shutil.copytree(ZOO, tmp_path / "zoo") / "run.rb"
    harness.write_text(harness.read_text().replace(PLAIN_DUMP, LAST_DUMP_WITH_NAMES))
    command = [outside.ruby(ruby), "-r", agent_path(), harness, case, tmp_path / case, "--no-trace"]
    subprocess.run(command, check=True, env=os.environ | {"HEAPGRAPH_LISTEN": "0"})
    truth = json.loads((tmp_path / case / "truth.json").read_text())

    heap = Heap(tmp_path / case / "3.json", tmp_path)

    rows = [heap.at(int(address, 16)) for address in truth["holder_addresses"]]
    if truth["kind"] == "linked chain":  # the name is on the step out of the holder
        rows += heap.rows(truth["leaked_class"])[:1]
    paths = " ".join(map(heap.namer.path, rows))
    names = re.findall(r"[A-Z][\w:]*|@\w+|\[[:\"].*?\]", truth["holder"])
    assert names and [name for name in names if name not in paths] == []
