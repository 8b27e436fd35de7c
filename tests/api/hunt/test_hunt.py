"""Whole hunts in real processes, at a quick pace."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

import heapgraph
from heapgraph.database.managed import ManagedServer
from support import outside
from support.commands import HEAPGRAPH
from support.homes import own_home
from support.live import Notes, ruby_process, until
from support.zoo import ZOO

SWITCHED_ON = (
    "[ObjectSpace.each_object(TracePoint).count(&:enabled?), ObjectSpace.allocation_generation(Object.new)]"
)
WORKING = """
def work; Thread.new { (0..).each { |n| Array.new(100) { +"garbage" }; yield n; sleep 0.002 } }; end
"""


def served(case, version=None):
    return [
        outside.ruby(version),
        "--disable-gems",
        str(ZOO / "serve.rb"),
        str(ZOO / "cases" / f"{case}.rb"),
        "1000",
    ]


def marked_line(case):
    lines = (ZOO / "cases" / f"{case}.rb").read_text().splitlines()
    return f"cases/{case}.rb:{next(number for number, text in enumerate(lines, 1) if '# site' in text)}"


def hunted(graph, tmp_path, command, every=1, seconds=120):
    with heapgraph.Program(command, trace=False) as program:
        return heapgraph.hunt(graph, program, seconds=seconds, every=every, to=tmp_path)


@contextmanager
def hunting(target, tmp_path, *options):
    """The command in a process of its own, once it has said that it tracks."""
    command = [*HEAPGRAPH, "hunt", str(target.pid), "--dumps", tmp_path, "--format", "json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
        try:
            assert any(line.startswith("Tracking") for line in child.stderr)
            yield child
        finally:
            child.kill()


@pytest.fixture(scope="module")
def journal(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("journal")
    result = cli.process(
        "hunt", "--every", "1s", "--dumps", folder, "--check", "--", *served("journal"), status=3
    )
    assert f"To see this again: heapgraph leaks {folder}\n" in result.stderr
    return result, folder, cli.json("leaks", folder)["processes"][0]["files"]


def test_the_line_is_the_applications_though_a_gem_makes_and_keeps_the_objects(journal):
    result, *_ = journal
    assert re.search(rf"added at +\S*{marked_line('journal')}\n +via \d frames in journal", result.stdout)
    assert "its size rose steadily" in " ".join(result.stdout.split())


def test_later_commands_show_the_stacks_and_sizes(cli, journal, tmp_path):
    *_, files = journal
    line = marked_line("journal")
    suspect = cli.json("leaks", *files)["suspects"][0]
    assert suspect["app_line"].endswith(line)
    assert suspect["stacks"][0]["frames"][0].startswith("/gems/journal-1.0/lib/journal.rb:4:in ")

    [sizes] = [
        row for row in cli.json("query", "followed-sizes", files[-1]) if row["path"] == suspect["path"]
    ]
    assert sizes["sizes"][-1] > sizes["sizes"][0] >= suspect["counts"][0]
    [stack] = cli.json("query", "surviving-stacks", files[-1])
    assert (stack["objects"], stack["frames"]) == tuple(suspect["stacks"][0].values())

    folded = cli("flamegraph", files[-1], "--of", "stacks", "--unit", "count").stdout
    assert re.search(
        rf"serve\.rb.*;\S*{line}:in .*;/gems/journal.*Journal::Book {stack['objects']}\n", folded
    )
    assert "No stacks were recorded" in cli("flamegraph", files[0], "--of", "stacks", status=2).stderr
    for name in ("report.html", "report.md"):
        cli("report", *files, "-o", tmp_path / name)
        text = (tmp_path / name).read_text()
        assert line in text and "serve.rb:" in text and "rose steadily" in text


@pytest.mark.extended
@pytest.mark.exhaustive
def test_the_bulk_importer_keeps_sizes_and_stacks(graph, journal, tmp_path, monkeypatch):
    last, queries = journal[2][-1], ("followed-sizes", "surviving-stacks", "timeline", "timeline-records")
    expected = [graph.query(name, last) for name in queries]
    monkeypatch.setattr("heapgraph.loader.loading.BOLT_SECONDS_PER_OBJECT", 100)
    with own_home(tmp_path / "home"), heapgraph.connect() as own:
        assert [own.load(last).query(name) for name in queries] == expected


def test_leaks_on_the_folder_or_an_archive_of_it_says_what_the_hunt_said(cli, journal, tmp_path):
    result, folder, files = journal
    assert cli("leaks", folder).stdout == result.stdout
    answer = cli.json("leaks", folder)
    assert (answer["verdict"], answer["confidence"], answer["ending"]) == ("leak", "high", "running")
    assert answer["observed"]["seconds"] > 3 and answer["suspects"][0]["bytes_per_hour"] > 0
    assert cli.json("memory", folder) == answer["memory"]
    readings = cli.json("query", "timeline", files[-1])
    assert readings[-1]["work"] > 0 and readings[-1]["rss_bytes"] > 0
    archive = shutil.make_archive(tmp_path / "hunt", "zip", folder)
    assert cli.json("leaks", archive)["suspects"][0]["stacks"] == answer["suspects"][0]["stacks"]


def test_a_followed_file_still_gives_its_sizes_and_stacks(graph, journal, tmp_path):
    """As hunts wrote them before they had a time line."""
    *_, files = journal
    suspect, last = graph.leaks(*files).suspects[0], graph.dump(files[-1])
    copies = [tmp_path / f"old-{number}.json" for number in range(len(files))]
    for file, copy in zip(files, copies, strict=True):
        copy.write_bytes(Path(file).read_bytes() + b"\n")
        shutil.copy(f"{file}.names", f"{copy}.names")
    step = suspect.evidence.work[-1]
    record = {
        "fingerprint": suspect.fingerprint,
        "is_whole": True,
        "seconds": [*range(40)],
        "work": [step * at for at in range(40)],
        "sizes": [500] * 40,
        "stacks": [{"objects": 2, "frames": ["app/old.rb:1:in call"]}],
    }
    content = json.dumps({"format": 1, "dump_time": last.info.time, "followed": [record]})
    for copy in (copies[0], copies[-1]):
        Path(f"{copy}.followed").write_text(content)
    report = graph.leaks(*copies)
    assert (report.verdict, report.set_aside[0].reason[:22]) == ("none", "its size stayed at 500")
    assert graph.query("surviving-stacks", copies[-1])[0]["frames"] == ["app/old.rb:1:in call"]
    assert ".followed file belongs to another dump" in report.warnings[0]


@pytest.mark.extended
@pytest.mark.parametrize(
    ("case", "version"),
    [
        pytest.param("counters", None, marks=pytest.mark.exhaustive),
        *(
            pytest.param(case, None, marks=pytest.mark.exhaustive)
            for case in ("evening", "paths", "sweepers", "editor", "pollers")
        ),
        *(
            pytest.param("counters", each, marks=pytest.mark.exhaustive)
            for each in ("3.2", "3.3", "3.4", "4.0")
        ),
    ],
)
def test_leaks_and_their_lines(graph, tmp_path, case, version):
    report = hunted(graph, tmp_path, served(case, version))
    assert report.verdict == "leak"
    assert report.suspects[0].app_line.endswith(marked_line(case))


@pytest.mark.extended
@pytest.mark.exhaustive
@pytest.mark.parametrize("case", ["buffers", "postcodes", "flags", "shelf", "tray", "window"])
def test_healthy_growth_is_cleared(graph, tmp_path, case):
    report = hunted(graph, tmp_path, served(case), every=2, seconds=90)
    assert (report.verdict, report.suspects) == ("none", [])


@pytest.mark.extended
@pytest.mark.exhaustive
def test_a_cache_that_filled_steadily_through_the_first_dumps_is_cleared(graph, tmp_path):
    class Filling(Notes):
        """The cache reaches its limit just as the tracking begins."""

        def note(self, message):
            if message.startswith("Tracking"):
                target.ask("$limit ||= Cache::ALL.size")

    code = f"""{WORKING}
    module Cache; ALL = []; def self.put(n); ALL << n.to_s; ALL.shift while $limit && ALL.size > $limit; end; end
    work {{ |n| Cache.put(n) }}
    """
    with ruby_process(code) as target, heapgraph.connect(progress=Filling()) as own:
        report = heapgraph.hunt(own, target.pid, seconds=90, every=1, to=tmp_path)
    assert (report.verdict, report.suspects) == ("none", [])
    assert "Cache" in report.set_aside[0].path
    assert graph.leaks(tmp_path) == report


@pytest.mark.extended
@pytest.mark.exhaustive
def test_a_string_that_grows_in_place_has_its_line(graph, tmp_path):
    assert hunted(graph, tmp_path, served("transcript")).suspects[0].app_line.endswith("transcript.rb:10")


@pytest.mark.extended
@pytest.mark.exhaustive
def test_the_line_that_adds_is_not_the_one_that_makes(graph, tmp_path):
    code = f"""{WORKING}
    class Job; end
    class Backlog; attr_reader :jobs; def initialize; @jobs = []; end; end
    BACKLOG = Backlog.new
    def make; Job.new; end
    def handle
      job = make
      BACKLOG.jobs << job
    end
    work {{ handle }}
    """
    with ruby_process(code) as target:
        [suspect] = heapgraph.hunt(graph, target.pid, every=1, to=tmp_path).suspects
        assert target.ask(SWITCHED_ON) == "[0, nil]"
    assert (suspect.sites[0].site, suspect.app_line) == ("-e:7", "-e:10")


@pytest.mark.extended
def test_a_process_without_traffic_is_told_so_and_fails_a_check(cli, tmp_path):
    with ruby_process() as target:
        result = cli(
            "hunt",
            target.pid,
            "--every",
            "0.2s",
            "--dumps",
            tmp_path,
            "--check",
            "--format",
            "json",
            status=1,
        )
    report = json.loads(result.stdout)
    assert report["verdict"] == "unknown" and "no traffic" in report["processes"][0]["leaks"]["reason"]
    assert "The process has no traffic" in result.stderr
    assert "no traffic" in cli("leaks", tmp_path, "--check", status=1).stderr


# It never passes its stated limit, so the hunt does not settle by itself.
UNSETTLED = f"{WORKING}\nmodule Shop; MAX_SIZE = 10**9; KEPT = []; end; work {{ |n| Shop::KEPT << n.to_s }}"


@pytest.mark.extended
@pytest.mark.exhaustive
@pytest.mark.usefixtures("graph")
def test_ctrl_c_gives_what_there_is(tmp_path):
    with ruby_process(UNSETTLED) as target, hunting(target, tmp_path, "--every", "2s") as child:
        assert target.ask("ObjectSpace.allocation_generation(Object.new)") == "nil"
        assert any("KEPT" in line and "added at -e:4" in line for line in child.stderr)
        child.send_signal(signal.SIGINT)
        report = json.loads(child.communicate()[0])
        assert target.ask(SWITCHED_ON) == "[0, nil]"
    assert (child.returncode, report["suspects"][0]["app_line"]) == (0, "-e:4")
    assert "was interrupted" in report["warnings"][0]


@pytest.mark.extended
@pytest.mark.exhaustive
@pytest.mark.usefixtures("graph")
def test_the_server_gives_way_until_a_hunt_is_killed(tmp_path):
    session = Path(f"/proc/{ManagedServer().start().pid}/autogroup")
    if not session.exists():
        pytest.skip("this kernel does not share out the processor by session")
    with ruby_process(UNSETTLED) as target, hunting(target, tmp_path, "--every", "2s"):
        until(lambda: session.read_text().endswith(" nice 10\n"))
    until(lambda: session.read_text().endswith(" nice 0\n"))


@pytest.mark.extended
@pytest.mark.exhaustive
@pytest.mark.usefixtures("graph")
def test_nothing_stays_switched_on_when_heapgraph_is_killed(tmp_path):
    with ruby_process(UNSETTLED) as target:
        with hunting(target, tmp_path, "--every", "2s") as child:
            assert target.ask(SWITCHED_ON) != "[0, nil]"
            os.kill(child.pid, signal.SIGKILL)
        until(lambda: target.ask(SWITCHED_ON) == "[0, nil]")


@pytest.mark.extended
@pytest.mark.exhaustive
def test_beside_a_ractor_the_dumps_alone_decide(graph, tmp_path):
    code = f"{WORKING}\nRactor.new {{ 1 }}; KEPT = []; work {{ |n| KEPT << n.to_s }}"
    with ruby_process(code) as target:
        report = heapgraph.hunt(graph, target.pid, every=1, to=tmp_path)
        assert target.ask("1 + 1") == "2"
    assert (report.verdict, report.suspects[0].stacks) == ("leak", [])
    assert sum("Ractor has started" in warning for warning in report.warnings) == 2


def test_a_program_that_fails_keeps_its_status(cli, tmp_path):
    result = cli("hunt", "--dumps", tmp_path, "--", outside.ruby(), "-e", "exit 7", status=7)
    assert "unknown" in result.stdout and "ended during the hunt, with status 7" in result.stderr


def test_mistakes_are_refused(cli):
    assert "There is no process 4194305" in cli("hunt", 4194305, status=1).stderr
    assert "do not fit in 10 s" in cli("hunt", os.getpid(), "--for", "10s", "--every", "1m", status=2).stderr
    assert "neither heapgraph's agent nor rbtrace" in cli("hunt", os.getpid(), status=1).stderr
    assert "runs the agent" in cli("hunt", "--for", "1s", "--", "sleep", "60", status=1).stderr
