"""For each line `PID STEP`, attaches in a fork whose process group gets SIGKILL just before that step.

Two steps earlier, or else at the end, the main thread of PID is sent a SIGUSR2. Prints the fork's exit code.
"""

import itertools
import os
import signal
import sys

import psutil

from heapgraph.capture import processes
from heapgraph.capture.attach import attach_agent
from heapgraph.capture.attach.address_space import AddressSpace
from heapgraph.capture.attach.ptrace import Tracee

STEPS = [(Tracee, "request"), (Tracee, "wait"), (AddressSpace, "write"), (processes, "signal_thread")]


def attach_until(pid, last):
    counter, signal_thread = itertools.count(), processes.signal_thread

    def counted(function):
        def step(*arguments):
            number = next(counter)
            if number == last - 2:
                signal_thread(pid, pid, signal.SIGUSR2)
            if number == last:
                os.killpg(0, signal.SIGKILL)
            return function(*arguments)

        return step

    for owner, name in STEPS:
        setattr(owner, name, counted(getattr(owner, name)))
    attach_agent(psutil.Process(pid))
    if next(counter) <= last - 2:
        signal_thread(pid, pid, signal.SIGUSR2)


for line in sys.stdin:
    if not (child := os.fork()):
        os.setpgid(0, 0)
        attach_until(*map(int, line.split()))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
