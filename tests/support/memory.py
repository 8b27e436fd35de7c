"""Real processes whose memory grows for a known cause."""

import os
import subprocess
from pathlib import Path

import heapgraph
from heapgraph.common.memory_figures import MemoryFigures
from heapgraph.common.native_profile import read_profile
from heapgraph.diagnosis.memory.causes import ProcessMemory, assess
from support import outside
from support.heaps import read_tables

PROGRAMS = outside.PROJECT / "tests" / "diagnosis" / "memory"
_BUILD = """
config = RbConfig::CONFIG
exec(ARGV[0], "-g", "-O1", "-shared", "-fPIC", "-I#{config["rubyhdrdir"]}", "-I#{config["rubyarchhdrdir"]}", *ARGV[1..])
"""


def build_extension(ruby, folder):
    arguments = [outside.program("cc"), PROGRAMS / "leaky.c", "-o", folder / "leaky.so"]
    subprocess.run([ruby, "-e", _BUILD, *arguments], check=True)
    return folder


def jemalloc():
    found = next(Path("/usr/lib").glob("*/libjemalloc.so.2"), None)
    return str(found or outside.missing("libjemalloc2"))


def dumps_of(cause, folder, version=None, flags=(), **environment):
    ruby = outside.ruby(version)
    if cause in ("native", "warm_up", "mapped"):
        build_extension(ruby, folder)
    command = [
        ruby,
        *flags,
        "-I",
        folder,
        "-r",
        heapgraph.agent_path(),
        PROGRAMS / "causes.rb",
        cause,
        folder,
    ]
    subprocess.run(command, env=os.environ | {"HEAPGRAPH_LISTEN": "0"} | environment, check=True, timeout=300)
    return [folder / f"{number}.json" for number in (1, 2, 3)]


def assessment_of(files):
    """Without a database."""
    facts = [read_tables(file, file.parent).catalog.process for file in files]
    profiles = [profile for file in files if (profile := read_profile(file))]
    return assess(ProcessMemory([MemoryFigures.among(each) for each in facts], profiles=profiles))


def lines_of(memory):
    return {each.line: each.bytes for each in memory.ledger}
