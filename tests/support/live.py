"""Real Ruby processes for the tests of live capture, and a look at their dumps that needs no database."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
import psutil

from heapgraph.api.live import agent_path
from heapgraph.capture import rbtrace
from heapgraph.common.progress import Progress
from heapgraph.loader.heap.tables import Trait, Via
from heapgraph.loader.heap.values import EdgeNames, Values
from support import outside
from support.heaps import read_tables

# Evaluates each line of standard input. `select` keeps it awake to rbtrace on every Ruby.
SERVE = """
$stdout.sync = true
puts "ready"
while IO.select([$stdin]) && (line = $stdin.gets)
  p eval(line, TOPLEVEL_BINDING)
end
"""

# Makes a dump wait, half written, for as long as the test needs.
STALLING = """
Heapgraph.const_get(:Dump).prepend(Module.new do
  def write_heap
    @heap_file.syswrite("half")
    sleep 60
  end
end)
"""


class Target:
    def __init__(self, child):
        self.child = child
        self.pid = child.pid

    def tell(self, code):
        self.child.stdin.write(f"{code}\n")
        self.child.stdin.flush()

    def ask(self, code):
        self.tell(code)
        return self.child.stdout.readline().strip()


@contextmanager
def ruby_process(code="", *, load=None, version=None, serve=SERVE, env=None, prefix=(), **options):
    """Run `code`, then serve. `load` is the library to require: the agent unless given."""
    command = [*prefix, outside.ruby(version), "-r", load or str(agent_path()), "-e", f"{code}\n{serve}"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, env=os.environ | (env or {}), **pipes, **options) as child:
        try:
            assert child.stdout.readline() == "ready\n", child.stderr.read()
            yield Target(child)
        finally:
            child.terminate()  # SIGKILL would leave rbtrace's queue behind
            try:
                child.wait(10)
            finally:
                child.kill()


def anonymous_bytes(pid):
    """Of a process and its copies, with each shared page counted once."""
    total = 0
    for process in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
        with suppress(OSError, IndexError):
            total += int(
                Path(f"/proc/{process.pid}/smaps_rollup").read_text().split("Pss_Anon:")[1].split()[0]
            )
    return total << 10


def assert_detached(pid):
    assert not Path(f"/tmp/rbtrace-{pid}.sock").exists()
    process = psutil.Process(pid)
    with rbtrace._event_socket(process) as events:
        session = rbtrace.Rbtrace(process, rbtrace._Queue(process), events)
        assert session.ask("attached", "attach", 1) == [1]
        assert session.receive(0.1) is None
        session.ask("detached", "detach")


@cache
def need_gem(name):
    if subprocess.run([outside.ruby(), "-e", f"gem {name!r}"], capture_output=True).returncode:
        outside.missing(f"the {name} gem")


def need_namespaces(*flags):
    command = [outside.program("unshare"), "--user", "--map-current-user", "--keep-caps", *flags]
    if subprocess.run([*command, "true"], capture_output=True).returncode:
        outside.missing("user namespaces")
    return command


@cache
def need_ptrace():
    """Yama lets only root trace a process that is no child of the tracer's."""
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    scope = int(yama.read_text()) if yama.exists() else 0
    if os.uname().machine != "x86_64" or sys.platform != "linux" or scope > (0 if os.geteuid() else 2):
        outside.missing("the right to ptrace, on Linux on x86-64")


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


class Notes(Progress):
    def __init__(self):
        self.notes = []

    def note(self, message):
        self.notes.append(message)


class Heap:
    """Follows edges by name."""

    def __init__(self, path):
        self.tables = tables = read_tables(path, path.parent)
        self.catalog = tables.catalog
        self.values = Values(tables)
        self.offsets, self.targets, self.traits = tables.edge_offsets, tables.edge_target, tables.traits
        self.via, self.argument = tables.edge_via, tables.edge_argument

    def module(self, name):
        [row] = np.flatnonzero(
            (self.tables.name == self.catalog.names.index(name)) & (self.traits & Trait.CONSTANT.value != 0)
        )
        return row

    def root(self, name):
        return self.catalog.objects + [root.name for root in self.catalog.roots].index(name)

    def instances(self, class_name):
        return np.flatnonzero(self.tables.class_name == self.catalog.class_names.index(class_name))

    def named(self, row, seen=()):
        """The rows that an object or its storage holds, by name."""
        found = {}
        for edge in range(self.offsets[row], self.offsets[row + 1]):
            target, argument = self.targets[edge], self.argument[edge]
            if self.via[edge] == Via.NAME:
                found[self.catalog.names[argument]] = target
            elif self.via[edge] == Via.INDEX:
                found[f"[{argument}]"] = target
            elif self.via[edge] == Via.KEY:
                found[f"key {self.values[argument]}"] = target
            elif self.traits[target] & Trait.STORAGE.value and target not in seen:
                found = self.named(target, (*seen, target)) | found
        return found

    def texts(self, row):
        return {name: self.values[target] for name, target in self.named(row).items()}

    def keys(self, row):
        """For each string that a Hash holds, the row of its key and the name of the edge."""
        names, edges = EdgeNames(self.tables), range(self.offsets[row], self.offsets[row + 1])
        keyed = (edge for edge in edges if self.via[edge] == Via.KEY)
        return {self.values[self.targets[edge]]: (self.argument[edge], names[edge]) for edge in keyed}

    def superclasses(self, row):
        chain = []
        while (row := self.named(row).get("(superclass)")) is not None:
            chain.append(row)
        return [row for row in chain if self.catalog.types[self.tables.type[row]] == "CLASS"]

    def reachable(self):
        seen = set(range(self.catalog.objects, len(self.offsets) - 1))
        pending = list(seen)
        while pending:
            row = pending.pop()
            new = set(self.targets[self.offsets[row] : self.offsets[row + 1]].tolist()) - seen
            seen |= new
            pending += new
        return seen
