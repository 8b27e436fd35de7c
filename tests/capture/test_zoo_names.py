"""The leak zoo, dumped through the agent: each holder's path must read as the answer does."""

import json
import os
import re
import shutil
import subprocess

import pytest

from heapgraph.api.live import agent_path
from support import outside
from support.live import need_gem

ZOO = outside.PROJECT / "tests" / "zoo"
PLAIN_DUMP = 'File.open(path, "w") { |file| ObjectSpace.dump_all(output: file) }'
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
def test_paths_have_the_names_of_the_answer(graph, case, ruby, tmp_path):
    if case.startswith("rails"):
        need_gem("rails")
    harness = shutil.copytree(ZOO, tmp_path / "zoo") / "run.rb"
    harness.write_text(harness.read_text().replace(PLAIN_DUMP, "Heapgraph.dump(path)"))
    command = [outside.ruby(ruby), "-r", agent_path(), harness, case, tmp_path / case]
    subprocess.run(command, check=True, env=os.environ | {"HEAPGRAPH_LISTEN": "0"})
    truth = json.loads((tmp_path / case / "truth.json").read_text())

    report = graph.leaks(*(tmp_path / case / f"{number}.json" for number in (1, 2, 3)))

    holders = [holder for holder in report.suspects[0].holders if holder.address in truth["holder_addresses"]]
    paths = " ".join(holder.path for holder in holders)
    if truth["kind"] == "linked chain":  # the name is on the step out of the holder
        paths += " ".join(path.text for path in graph.dump(report.dumps[-1]).why(truth["leaked_class"]).paths)
    names = re.findall(r"[A-Z][\w:]*|@\w+|\[[:\"].*?\]", truth["holder"])
    assert report.verdict == "leak"
    assert names and [name for name in names if name not in paths] == []
