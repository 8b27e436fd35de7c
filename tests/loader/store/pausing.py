"""heapgraph, but it stops in the middle of one step until SIGUSR1: pausing.py STEP bolt|import ARGUMENTS..."""

import signal
import sys
import threading
from contextlib import contextmanager

from heapgraph.cli.main import main
from heapgraph.cli.terminal import TerminalProgress
from heapgraph.loader import loading

stage, writer = sys.argv.pop(1), sys.argv.pop(1)
loading.BOLT_SECONDS_PER_OBJECT = 100 if writer == "import" else 0
resumed = threading.Event()
signal.signal(signal.SIGUSR1, lambda *_: resumed.set())


@contextmanager
def step(self, description, total=None, unit="items"):
    def pause(amount=0):
        if (
            description.startswith(stage)
            and threading.current_thread() is threading.main_thread()
            and not resumed.is_set()
        ):
            print("paused", flush=True)
            while not resumed.wait(0.05):
                pass

    yield pause
    pause()


TerminalProgress.step = step
main()
