"""What following costs Redmine: python benchmarks/following.py PID 'COMMAND THAT SENDS TRAFFIC' [PAIRS]

PID is a warm puma with the agent and a leak. The same traffic is sent with and without following, in turns,
and each spell of following starts afresh, so stacks are recorded throughout. The search for the holder is timed apart.
"""

import statistics
import subprocess
import sys
import tempfile
import time

import psutil

import heapgraph
from heapgraph.api.hunt.orders import plans_for
from heapgraph.api.hunt.trail import Trail
from heapgraph.capture import tracking
from heapgraph.capture.agent import AgentProcess
from heapgraph.common.frames import app_line


def main(pid: int, traffic: str, pairs: int) -> None:
    server = psutil.Process(pid)

    def send(trail: Trail | None = None) -> tuple[float, float]:
        """The wall-clock seconds, and the server's CPU seconds."""
        began, used = time.monotonic(), sum(server.cpu_times()[:2])
        with subprocess.Popen(traffic, shell=True, stdout=subprocess.DEVNULL) as sender:
            while True:
                try:
                    sender.wait(1)
                    return time.monotonic() - began, sum(server.cpu_times()[:2]) - used
                except subprocess.TimeoutExpired:
                    if trail:
                        trail.note(tracking.read(process))

    def followed() -> tuple[float, float]:
        used = sum(server.cpu_times()[:2])
        trail = Trail(process, plans)
        starts.append(sum(server.cpu_times()[:2]) - used)
        spent = send(trail)
        trail.finish()
        assert trail.records[0].stacks, "no stack was recorded, so this measured too little"
        lines.add(app_line(trail.records[0].stacks))
        return spent

    with (
        heapgraph.connect() as graph,
        heapgraph.attach(pid) as process,
        tempfile.TemporaryDirectory() as folder,
    ):
        assert isinstance(process, AgentProcess)
        process.trace_while_connected()
        files, traced = [], []
        for number in range(3):
            traced += [send()] if number else []
            files.append(heapgraph.take_dumps(process, folder)[0].file)
        process.trace_allocations(False)
        dumps = [graph.dump(file) for file in files]
        plans = plans_for(dumps, graph.leaks(*dumps).suspects)
        for dump in dumps:
            graph.drop(dump.name)

        starts: list[float] = []
        lines: set[str | None] = set()
        # The order alternates, so that a drift favours neither.
        runs = [(send(), followed()) if number % 2 else (followed(), send())[::-1] for number in range(pairs)]

    for at, name in enumerate(["throughput", "CPU time per request"]):
        power = 1 if at else -1
        ratios = sorted((spell[at] / plain[at]) ** power for plain, spell in runs)
        tracing = (
            statistics.mean(each[at] for each in traced) / statistics.median(plain[at] for plain, _ in runs)
        ) ** power
        spread = f"{ratios[0]:.3f} to {ratios[-1]:.3f}"
        print(f"{name}: following {statistics.median(ratios):.3f} of plain ({spread}), tracing {tracing:.2f}")
    print(f"the line found: {lines}")
    print(f"a spell of traffic: {statistics.median(plain[0] for plain, _ in runs):.1f} s")
    print(f"starting to follow: {statistics.median(starts):.2f} s of CPU")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else 10)
