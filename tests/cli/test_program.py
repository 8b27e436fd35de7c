"""The installed program as a whole."""

import gzip
import os
import re
import shlex
import subprocess
import sys

import pytest

import heapgraph
from support import outside
from support.commands import HEAPGRAPH


def imported_by(*arguments):
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", *HEAPGRAPH[1:], *map(str, arguments)],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    imported = imported_by("--help")
    assert "typer" in imported
    assert not imported & {"heapgraph.capture", "neo4j", "numba", "numpy", "psutil", "arro3", "zmq"}


def test_a_question_on_a_loaded_dump_needs_no_compiler(graph, examples):
    graph.dump(examples[0])
    imported = imported_by("top", examples[0])
    assert "heapgraph.api.graph" in imported
    assert not imported & {"heapgraph.capture", "numba", "neo4j"}


def test_every_public_name_is_there_although_some_are_imported_late():
    assert all(hasattr(heapgraph, name) and name in dir(heapgraph) for name in heapgraph.__all__)
    assert not hasattr(heapgraph, "AGENT_FILE")


def test_standard_input(cli, examples):
    content = gzip.compress(gzip.decompress(examples[0].read_bytes()) + b"\n\n\n")
    assert "Cart,500," in cli.process("top", "-", "--by", "class", "--format", "csv", stdin=content).stdout


def test_a_closed_pipe_ends_quietly(graph):
    command = [*HEAPGRAPH, "cypher", "UNWIND range(1, 50000) AS n RETURN n", "--format", "csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"n\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(("environment", "is_coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_narrow_terminal(graph, examples, environment, is_coloured):

    command = shlex.join([*HEAPGRAPH, "leaks", *map(str, examples)]) + " 2>/dev/null"
    environment = {**os.environ, "NO_COLOR": "", "TERM": "xterm", "COLUMNS": "50", **environment}
    shown = subprocess.run(
        [outside.program("script"), "-qec", command, "/dev/null"],
        env=environment,
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
    ).stdout
    assert bool(re.search(r"\x1b\[(1;)?3\dm", shown)) == is_coloured
    lines = re.sub(r"\x1b\[[\d;]*m", "", shown).splitlines()
    assert max(map(len, lines)) <= 50
    assert any("0x7f" in line for line in lines)
