"""Under HEAPGRAPH_REDACT, no command shows or leaves a secret of a live process."""

import io
import json
import os
import shlex
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from typer.main import get_command

import heapgraph
from heapgraph.cli.main import app
from heapgraph.common.redaction import without_arguments
from heapgraph.loader.readers.cruby import sidecar
from support.commands import HEAPGRAPH, Cli
from support.live import need_gem, ruby_process, until
from support.outside import ruby

SECRET = b"SEKRET"
PROGRAM = Path(__file__).with_name("live_secrets.rb")
LINE = next(n for n, text in enumerate(PROGRAM.read_text().splitlines(), 1) if "# the line" in text)

# Each command, and how to run it. The hunt comes first, since the others look at its dumps.
COMMANDS = {
    "hunt": ["hunt {pid} --every 1s --for 90s --dumps hunted"],
    "run": ["run --every 1s -o ran.json --dumps ran -- {ruby} {program} --db=postgres://u:SEKRETargv@db"],
    "capture": ["capture {pid} -o captured", "capture {pid} --in-process --via env -o relayed"],
    "ps": ["ps", "ps --via env"],
    "watch": ["watch {pid} --count 1"],
    "trace": ["trace {pid} -m Vault.add --for 0.3s"],
    "memory": ["memory {pid}", "memory {last}"],
    "agent": ["agent"],
    "leaks": ["leaks hunted"],
    "report": ["report hunted -o report.html"],
    "diff": ["diff {first} {last} --by path"],
    "summary": ["summary {last}"],
    "top": ["top {last} -n 500"],
    "why": ["why Ticket {last}"],
    "show": ["show {address} {last}"],
    "walk": ["walk {last} --address {address}"],
    "whatif": ["whatif {last} --clear {address}"],
    "flamegraph": ["flamegraph {last} -o flames.svg"],
    "export": ["export {last} -o exported.json"],
    "redact": ["redact {last} -o public/"],
    "load": ["load {last}"],
    "query": ["query threads {last}", "query top-paths {last}"],
    "queries": ["queries"],
    "cypher": ["cypher 'MATCH (o:Object {{dump: $dump}}) RETURN collect(DISTINCT o.value)'"],
    "browser": ["browser top-paths {last} --no-open"],
    "dumps": ["dumps"],
    "db": ["db status"],
    "drop": ["drop {name}"],
}


def test_every_command_is_covered():
    assert sorted(get_command(app).commands) == sorted(COMMANDS)


@pytest.fixture(autouse=True)
def redacting(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEAPGRAPH_REDACT", "1")
    with tempfile.TemporaryDirectory(prefix="hg") as sockets:
        monkeypatch.setenv("HEAPGRAPH_SOCKETS", sockets)
        yield


@contextmanager
def server(folder):
    need_gem("rbtrace")
    command = [ruby(), "-rrbtrace", "-r", heapgraph.agent_path(), PROGRAM, "--db=postgres://u:SEKRETargv@db"]
    environment = os.environ | {"API_KEY": "SEKRETenv", "READY": str(folder / "ready")}
    with subprocess.Popen(command, env=environment) as child:
        try:
            until((folder / "ready").exists)
            yield child.pid
        finally:
            child.terminate()


def telling(*folders):
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    return [file for file in files if SECRET in file.read_bytes()]


@pytest.mark.extended
def test_no_command_shows_or_leaves_a_secret(cli, graph, home, tmp_path):
    with server(tmp_path) as pid:
        values = {"pid": pid, "ruby": ruby(), "program": PROGRAM}
        for name, lines in COMMANDS.items():
            for line in lines:
                words = shlex.split(line.format(**values))
                result = cli(*words, *([] if "-o" in words else ["--format", "json"]))
                assert SECRET.decode() not in result.stdout + result.stderr, line
                if name == "hunt":
                    values |= found_by_the_hunt(json.loads(result.stdout))
                    values["name"] = graph.dump(values["first"]).name
                elif name == "leaks":
                    assert json.loads(result.stdout)["verdict"] == "leak"
        # The search must be able to fail.
        assert SECRET.decode() in cli("ps", "--no-redact", "--format", "json").stdout
        assert telling(tmp_path, home) == []
        cli("capture", pid, "--no-redact", "-o", "raw")
    assert {file.name for file in telling(tmp_path)} == {"1.json", "1.json.names"}


def found_by_the_hunt(answer):
    assert answer["verdict"] == "leak"
    tickets = next(each for each in answer["suspects"] if "BY_TOKEN" in each["holders"][0]["path"])
    assert f"live_secrets.rb:{LINE}" in tickets["app_line"]
    files = answer["processes"][0]["files"]
    return {"first": files[0], "last": files[-1], "address": tickets["holders"][0]["address"]}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_capture_that_is_ended_leaves_no_value(ending, tmp_path):
    def has_written_values():
        descriptors = Path(f"/proc/{child.pid}/fd").iterdir()
        return any(
            str(tmp_path) in os.path.realpath(each) and each.is_file() and SECRET in each.read_bytes()
            for each in descriptors
        )

    with (
        ruby_process("KEPT = Array.new(200_000) { |i| 'SEK' + \"RET#{i}\" }") as target,
        subprocess.Popen([*HEAPGRAPH, "capture", str(target.pid), "-o", "dumps"]) as child,
    ):
        until(lambda: suppressing(has_written_values))
        child.send_signal(ending)
    assert (telling(tmp_path), list(tmp_path.glob("dumps/*.json"))) == ([], [])


def suppressing(look):
    try:
        return look()
    except FileNotFoundError:  # a descriptor was closed meanwhile
        return False


def test_a_series_may_be_continued_and_loses_only_its_values(tmp_path):
    cli = Cli()
    with ruby_process("KEPT = 'SEK' + 'RET' * 999") as target:
        cli("capture", target.pid, "-o", "dumps")
        cli("capture", target.pid, "-o", "dumps")
        cli("capture", target.pid, "-o", "dumps", "--no-redact")
    dumps = [tmp_path / "dumps" / f"{number}.json" for number in (1, 2, 3)]
    kept = [
        next(json.loads(line)["value"] for line in dump.open() if '"bytesize":3000,' in line)
        for dump in dumps
    ]
    assert kept[0] == kept[1] != kept[2]
    facts = [set(sidecar.read_header(io.BytesIO(Path(f"{dump}.names").read_bytes()))) for dump in dumps]
    assert facts[0] == facts[2]


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("/usr/bin/ruby3.1 bin/app.rb --db=postgres://u:secret@db", "ruby3.1 bin/app.rb …"),
        ("ruby app.rb", "ruby app.rb"),
        ("ruby -e secret.rb", "ruby …"),
        ("puma: cluster worker 0: 4242 [secret]", "puma cluster worker 0 …"),
        ("solid-queue-worker(1.1.0): waiting for jobs in secret", "solid-queue-worker …"),
        ("secret", "…"),
    ],
)
def test_a_command_line_keeps_only_what_is_known_to_be_harmless(command, shown):
    assert without_arguments(command) == shown
