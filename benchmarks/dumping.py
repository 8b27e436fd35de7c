"""What the agent costs the process that it is in: python benchmarks/dumping.py [RUBY]"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from heapgraph.api.live import agent_path, attach

RUNS = 3
# Two million objects, and a thread that notes the longest time it was kept from running.
TARGET = """
Order = Struct.new(:sku, :options)
class Line; def initialize(n); @order = Order.new("sku-#{n}", { note: "note #{n}" }); end; end
LINES = Array.new(400_000) { |n| Line.new(n) }
def clock(kind = Process::CLOCK_MONOTONIC); Process.clock_gettime(kind); end
def cpu(kind = Process::CLOCK_PROCESS_CPUTIME_ID); before = clock(kind); yield; clock(kind) - before; end
$stall = 0
Thread.new { loop { before = clock; sleep 0.001; $stall = [$stall, clock - before].max } }
$stdout.sync = true
while (line = $stdin.gets); p eval(line); end
"""


def main(ruby: str) -> None:
    command = [ruby, "-r", str(agent_path()), "-e", TARGET]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:

        def ask(code: str) -> str:
            print(code, file=child.stdin, flush=True)
            return child.stdout.readline().strip() if child.stdout else ""

        def measure(name: str, action: Callable[[], object]) -> None:
            seconds, stalls = [], []
            for _ in range(RUNS):
                ask("sleep 0.2; $stall = 0")
                start = time.monotonic()
                action()
                seconds.append(time.monotonic() - start)
                stalls.append(float(ask("sleep 0.05; $stall")))
            took, paused = statistics.median(seconds), statistics.median(stalls) * 1000
            print(f"{name:20} takes {took:5.1f} s, longest pause {paused:5.0f} ms")

        print(ask("GC.start; [RUBY_VERSION, GC.stat(:heap_live_slots)]"))
        with attach(child.pid) as process, tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "1.json")
            measure("dump", lambda: process.dump(path))
            measure("dump --no-gc", lambda: process.dump(path, gc=False))
            measure("dump --in-process", lambda: process.dump(path, fork=False))
            measure("counting classes", process.class_counts)
            print({file.name: f"{file.stat().st_size / 1e6:.0f} MB" for file in Path(folder).iterdir()})
            spent = []
            for tracing in (False, True):
                process.trace_allocations(tracing)
                spent.append(
                    min(float(ask("cpu { 400_000.times { |n| Line.new(n) } }")) for _ in range(RUNS))
                )
            print(f"tracing makes a loop that only allocates {spent[1] / spent[0]:.1f} times slower")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "ruby")
