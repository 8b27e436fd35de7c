"""What a hunt leaves behind, and two hunts at once."""

import shlex
from pathlib import Path

import pytest

import heapgraph
from heapgraph import CaptureError
from heapgraph.api import housekeeping
from heapgraph.api.housekeeping import Housekeeping
from support.commands import Cli
from support.homes import own_home
from support.live import Notes, ruby_process, until


def dumped(target, folder, names):
    """As a hunt lays them out."""
    with heapgraph.attach(target.pid) as process:
        for name in names:
            process.dump(folder / name)
    (folder / "timeline.jsonl").write_text('{"kind":"end","time":1,"ending":"running"}\n')
    return [folder / name for name in names]


def sources(graph, folder):
    return sorted(
        str(Path(dump.info.source).relative_to(folder))
        for dump in graph.dumps()
        if Path(dump.info.source).is_relative_to(folder)
    )


def test_only_what_the_answer_rests_on_stays(graph, cli, tmp_path):
    tmp_path /= "7"
    with ruby_process() as target, heapgraph.connect(progress=(notes := Notes())) as own:
        [earlier] = dumped(target, tmp_path, ["1.json"])
        own.dump(earlier)
        tidying = Housekeeping(own)
        taken = dumped(target, tmp_path, ["2.json", "round-2/1.json"])
        for file in taken:
            own.dump(file)
        tidying.tidy(taken, kept=taken[:1])
    left = [".gitignore", "1.json", "1.json.names", "2.json", "2.json.names", "timeline.jsonl"]
    assert (sorted(path.name for path in tmp_path.iterdir()), sources(graph, tmp_path)) == (
        left,
        ["1.json", "2.json"],
    )

    account, _, removal = notes.notes[-1].partition(". To remove them: ")
    assert account.startswith("Left ") and f"MB of dumps in {tmp_path}, and " in account
    cli(*shlex.split(removal.partition("; heapgraph ")[2]))
    assert sources(graph, tmp_path) == ["1.json"]


def test_earlier_hunts_leave_the_store_only_if_nothing_is_lost(graph, tmp_path, monkeypatch):
    monkeypatch.setattr(housekeeping, "MAX_EARLIER_BYTES", 0)
    with ruby_process() as target:
        spare, deleted, tagged = dumped(target, tmp_path / "earlier", ["1.json", "2.json", "3.json"])
        with heapgraph.attach(target.pid) as process:
            process.dump(plain := tmp_path / "captured" / "1.json")
        for file in (spare, deleted, plain):
            graph.dump(file)
        graph.load(tagged, tags={"release": "42"}, objects=False)
        deleted.unlink()
        tidying = Housekeeping(graph)
        taken = dumped(target, tmp_path / "now", ["1.json"])
    graph.dump(taken[0])
    tidying.tidy(taken, kept=taken)
    assert sources(graph, tmp_path) == ["captured/1.json", "earlier/2.json", "earlier/3.json", "now/1.json"]


def test_a_second_hunt_is_told_who_is_there(graph, tmp_path):
    def can_claim():
        with heapgraph.attach(target.pid) as process:
            return not process.ask("claim me")["owner"]

    with ruby_process() as target:
        with heapgraph.attach(target.pid) as first:
            first.claim()
            for via in (None, "env"):
                with pytest.raises(CaptureError, match=r"already being hunted, by \S+@\S+ \(pid \d+, since"):
                    heapgraph.hunt(graph, target.pid, to=tmp_path / "dumps", via=via)
        until(can_claim)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.extended
@pytest.mark.exhaustive
def test_drop_all_empties_the_store(tmp_path, examples):
    cli = Cli()
    with own_home(tmp_path):
        cli("load", examples[0])
        cli("summary", examples[1])
        assert "either their names or --all" in cli("drop", status=2).stderr
        assert cli.json("drop", "--all") == [{"name": "1"}, {"name": "2"}]
        assert (cli.json("dumps"), list(tmp_path.glob("tables/*/*/*"))) == ([], [])
        assert cli("drop", "--all").stdout == "Dropped 0 dumps.\n"
