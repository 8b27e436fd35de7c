"""An attach leaves a process as it was, whatever it is doing. `make test-attach` runs these at length."""

import itertools
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import heapgraph
from support import outside
from support.live import Target, need_ptrace

PROGRAMS = Path(__file__).parent / "programs"
ATTACHES = int(os.environ.get("HEAPGRAPH_TEST_ATTACHES", "0"))


@pytest.fixture(autouse=True)
def _rights():
    need_ptrace()


@contextmanager
def talking_to(*command):
    """Its standard error comes between its answers, and so fails the test."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as child:
        try:
            yield Target(child)
        finally:
            os.killpg(child.pid, signal.SIGKILL)


class Bystanders:
    def __init__(self, parent):
        self._parent = parent
        self.states = self._line().split(",")

    @contextmanager
    def one(self, state, signals=()):
        number, manner = self._parent.ask(state).split()
        pid = int(number)
        while manner == "waits" and psutil.Process(pid).status() != psutil.STATUS_SLEEPING:
            time.sleep(0.001)
        yield pid
        os.kill(pid, signal.SIGTERM)
        said = [self._line(), self._line()]
        assert said == [json.dumps(signals), "0"], f"{state}: {said}"

    def _line(self):
        return self._parent.child.stdout.readline().strip()


@pytest.fixture
def bystanders(version):
    with talking_to(outside.ruby(version), "-w", "--disable-gems", PROGRAMS / "bystanders.rb") as parent:
        yield Bystanders(parent)


def attach(pid):
    with heapgraph.attach(pid, load_agent=True) as process:
        assert process.stats().live_slots > 0


def test_no_state_is_harmed(bystanders):
    for state in itertools.islice(itertools.cycle(bystanders.states), ATTACHES or len(bystanders.states)):
        with bystanders.one(state) as pid:
            attach(pid)


@pytest.mark.parametrize(
    "state",
    ["timed sleep", pytest.param("many threads", marks=[pytest.mark.extended, pytest.mark.exhaustive])],
)
def test_a_sigkill_at_any_step_harms_nothing_and_loses_no_signal(bystanders, state):
    """Every few steps, a second attach shows that the first has left nothing in its way."""
    with talking_to(sys.executable, PROGRAMS / "dying_attacher.py") as attacher:
        for step in itertools.count(2):
            with bystanders.one(state, ["USR2"]) as pid:
                status = attacher.ask(f"{pid} {step}")
                if step % 8 == 0:
                    attach(pid)
            if status != str(-signal.SIGKILL):
                break
    assert (status, step > 30) == ("0", True)


@pytest.mark.parametrize("moment", ["starting", "exiting"])
def test_a_process_that_is_starting_or_exiting_is_not_harmed(version, moment):
    program = {
        "starting": "$stdin.read",
        "exiting": "$kept = Array.new(20_000) { 'x' * 100 }; puts; $stdout.flush; sleep 0.005",
    }[moment]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    for number in range(ATTACHES // 20 or 3):
        with subprocess.Popen([outside.ruby(version), "--disable-gems", "-we", program], **pipes) as child:
            if moment == "exiting":
                child.stdout.readline()
            time.sleep(number % 10 / 1000)
            with suppress(heapgraph.CaptureError):
                attach(child.pid)
            assert (child.communicate()[1], child.returncode) == (b"", 0)
