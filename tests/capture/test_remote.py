"""`--via`: through a real sshd, and through `env`, which passes its words on without a shell as `docker exec` does."""

import json
import os
from pathlib import Path

import psutil
import pytest

from heapgraph import CaptureError, attach, live_processes
from support import outside
from support.commands import Cli
from support.live import Heap, ruby_process, until
from support.ssh import ssh_command

cli = Cli()  # the fixture would start a Neo4j
KEEP = "module Keep; IT = +'it'; end"


def relays():
    return [
        each
        for each in psutil.Process().children(recursive=True)
        if "--disable=gems,rubyopt" in each.cmdline()
    ]


@pytest.mark.parametrize("fork", [True, False])
def test_a_dump_arrives_whole_with_its_names(version, fork, tmp_path):
    via = f"env PATH={Path(outside.ruby(version)).parent} RUBYOPT=-rmissing"
    with ruby_process(KEEP, version=version) as target, attach(target.pid, via=via) as process:
        process.dump(tmp_path / "1.json", fork=fork)
        assert process.stats().rss_bytes == pytest.approx(
            psutil.Process(target.pid).memory_info().rss, rel=0.2
        )
    heap = Heap(tmp_path / "1.json")
    assert (heap.texts(heap.module("Keep")), heap.catalog.warnings, relays()) == ({"::IT": "it"}, [], [])


@pytest.mark.extended
def test_the_commands_through_ssh(tmp_path, sockets):
    with ssh_command(tmp_path) as ssh, ruby_process(KEEP) as target:
        via = ["--via", f"{ssh} env HEAPGRAPH_SOCKETS={sockets}"]
        [listed] = cli.json("ps", *via)
        [row] = cli.json("capture", target.pid, "-o", tmp_path / "dumps", *via)
        memory = cli.json("memory", target.pid, *via)
    assert (listed["pid"], listed["parent"], KEEP in listed["command"]) == (target.pid, os.getpid(), True)
    assert Heap(Path(row["file"])).catalog.process["pid"] == target.pid
    assert memory["rss_bytes"][0] > 1 << 20


ONE_STRING = """sh -c '[ $# = 2 ] && exec sh -c "$2"' sh"""
WORDS = """sh -c 'shift; exec "$@"' sh"""


@pytest.mark.parametrize(
    "via",
    ["su -m root -c", "sh -c", f"{ONE_STRING} -C", f"{ONE_STRING} --exec", f"{WORDS} -C", f"{WORDS} -i"],
)
def test_a_command_may_take_one_string_or_words(via, tmp_path):
    if via.startswith("su") and os.geteuid():
        pytest.skip("su asks other users than root for a password")
    via = f"env RUBYOPT=-rmissing {via}"
    with ruby_process(KEEP) as target:
        [row] = cli.json("capture", target.pid, "-o", tmp_path / "1.json", "--via", via)
    assert Heap(Path(row["file"])).catalog.process["pid"] == target.pid


def test_what_travels_is_compressed_and_a_login_may_chatter(tmp_path):
    via = f"""sh -c 'echo Welcome; "$@" | tee {tmp_path}/wire' sh"""
    with ruby_process() as target, attach(target.pid, via=via) as process:
        process.dump(tmp_path / "1.json")
    assert (tmp_path / "wire").stat().st_size < (tmp_path / "1.json").stat().st_size / 3


def test_a_connection_that_breaks_leaves_no_file_and_nothing_switched_on(tmp_path):
    via = """sh -c '"$@" | stdbuf -o0 head -c 50000' sh"""
    with ruby_process() as target, attach(target.pid, via=via) as process:
        process.trace_while_connected()
        with pytest.raises(CaptureError, match="hung up during the dump, so no file was written"):
            process.dump(tmp_path / "1.json")
        until(lambda: target.ask("ObjectSpace.allocation_generation(Object.new)") == "nil")
        until(lambda: not psutil.Process(target.pid).children())
    assert list(tmp_path.iterdir()) == []


def test_a_socket_folder_that_others_can_enter_is_refused(sockets):
    with ruby_process():
        assert len(live_processes(via="env")) == 1
        sockets.chmod(0o755)
        assert json.loads(cli("ps", "--via", "env", "--format", "json").stdout) == []


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["ps", "--via", "no-such-program"], 1, "Cannot run no-such-program"),
        (["ps", "--via", "env PATH=/nowhere"], 1, "ended with status 127 before it answered"),
        (["ps", "--via", "sh -c '\"$@\" </dev/null' sh"], 1, "must pass standard input on"),
        (["ps", "--via", "env 'open"], 2, "Cannot read --via"),
        (["capture", "1", "--via", "env"], 1, "No process 1 runs heapgraph's agent there"),
        (["memory", "1.json", "--via", "env"], 1, "Cannot read 1.json on the far side"),
        (["leaks", "--via", "env"], 2, "needs a pid or the folder of a recording"),
        (["hunt", "--via", "env", "--", "ruby"], 2, "needs a pid"),
    ],
)
def test_mistakes_are_explained(arguments, status, message):
    assert message in " ".join(cli(*arguments, status=status).stderr.split())
