"""What a hunt costs the process that it is in, as ratios to the same process left alone.

python benchmarks/harm.py memory [RUBY [varied|uniform]]
python benchmarks/harm.py yjit RUBY [HUNTS]
python benchmarks/harm.py hunt PID 'COMMAND THAT SENDS TRAFFIC' [OPTIONS OF HUNT]
python benchmarks/harm.py server_memory PID 'COMMAND THAT SENDS TRAFFIC' [OPTIONS OF HUNT]
python benchmarks/harm.py peaks PID 'COMMAND THAT SENDS TRAFFIC' [PAIRS]
python benchmarks/harm.py recording PLAIN_PID 'ITS TRAFFIC' RECORDING_PID 'ITS TRAFFIC' [PAIRS]

PID is a warm server with the agent, and the command sends the same few requests each time.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

import heapgraph
from heapgraph.capture.agent import AgentProcess
from heapgraph.capture.peaks import PeakWatch
from heapgraph.capture.recorder import Recorder
from heapgraph.common.clock import Clock

# A million objects and a slow leak, beside short-lived objects of several sizes or of one.
LARGE = """
Row = Struct.new(:id, :name, :tags, :meta)
def row(n); Row.new(n, "customer number #{n} of the shop", ["t#{n}"], { id: n }); end
ROWS = Array.new(200_000) { |n| row(n) }
module Log; ALL = []; def self.add; 10.times { ALL << "entry " * 20 }; end; end
GC.start
loop { GARBAGE; Log.add; sleep 0.05 }
"""
GARBAGE = {"varied": "Array.new(3000) { |n| row(n) }", "uniform": 'Array.new(5000) { |n| "row #{n}" }'}
# Its machine code takes half of YJIT's limit, so that a second copy would not fit. It logs each pass's CPU time.
COMPILED = """
$stdout.reopen(ARGV[0], "a").sync = true
800.times { |n| eval "def m#{n}(a) = (x = 0; j = 0; (x = f(x + a[j & 3], #{n}) ^ f(x, 3); j += 1) while j < 200; x)" }
def f(x, y) = (x + y) & 1023
eval "def all(a) = (#{Array.new(800) { |n| "m#{n}(a)" }.join(";")})"
module Log; ALL = []; def self.add = 20.times { ALL << "entry " * 20 }; end
def cpu = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
loop { before = cpu; all([1, 2, 3, 4]); p cpu - before; Log.add; Array.new(400) { |n| "row #{n}" }; sleep 0.02 }
"""
SETTLING_SECONDS = 10
PLAIN_TURNS = 20
_RUNNING, _WAITING = 0, 1  # the figures of a thread's schedstat


@contextmanager
def program(ruby: str, *arguments: str) -> Iterator[subprocess.Popen[str]]:
    command = [ruby, "-r", str(heapgraph.agent_path()), *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            yield child
        finally:
            child.kill()


def during_a_hunt(pid: int, step: Callable[[], None], *options: str) -> str:
    """Repeat `step` until the command has answered, and return the first lines of its answer."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as answer:
        command = [sys.executable, "-m", "heapgraph", "hunt", str(pid), "--dumps", folder, *options]
        with subprocess.Popen(command, stdout=answer, stderr=subprocess.DEVNULL) as hunt:
            while hunt.poll() is None:
                step()
        answer.seek(0)
        return "".join(answer.readlines()[:9])


def family_bytes(pid: int) -> int:
    """Of the process and its copies, with each of their pages counted once. Files are left out."""
    total, server = 0, psutil.Process(pid)
    for process in [server, *server.children(recursive=True)]:
        with suppress(OSError, IndexError):
            total += int(
                Path(f"/proc/{process.pid}/smaps_rollup").read_text().split("Pss_Anon:")[1].split()[0]
            )
    return total << 10


def peak(seen: list[float]) -> float:
    """A copy that ends between two reads is counted twice, so a lone reading is no peak."""
    return max(map(min, seen, seen[1:], seen[2:]))


def memory(ruby: str = "ruby", garbage: str = "varied") -> None:
    """An undisturbed twin runs beside it, since from Ruby 3.4 this heap also grows by itself."""

    def look() -> None:
        seen.append(family_bytes(hunted.pid) / family_bytes(twin.pid))
        time.sleep(0.05)

    seen: list[float] = []
    source = LARGE.replace("GARBAGE", GARBAGE[garbage])
    with program(ruby, "-e", source) as hunted, program(ruby, "-e", source) as twin:
        time.sleep(SETTLING_SECONDS)
        print(during_a_hunt(hunted.pid, look, "--for", "40s"))
        time.sleep(SETTLING_SECONDS)
        look()
    print(f"during {peak(seen):.2f}; after {seen[-1]:.2f}")


def yjit(ruby: str, hunts: str = "5") -> None:
    """An undisturbed twin runs on the same core and is timed over the same seconds, since each core's speed drifts."""

    def ratio() -> float:
        time.sleep(SETTLING_SECONDS)
        for log in logs:
            log.write_text("")
        time.sleep(2 * SETTLING_SECONDS)
        own, twins = (statistics.mean(map(float, log.read_text().split())) for log in logs)
        return own / twins

    options = ("--yjit", "--yjit-exec-mem-size=6", "-e", COMPILED)
    with tempfile.TemporaryDirectory() as folder:
        logs = [Path(folder, name) for name in ("hunted", "twin")]
        with program(ruby, *options, str(logs[0])) as hunted, program(ruby, *options, str(logs[1])) as twin:
            for each in (hunted, twin):
                os.sched_setaffinity(each.pid, [max(os.sched_getaffinity(0))])
            before = ratio()
            for _ in range(int(hunts)):
                answer = during_a_hunt(hunted.pid, lambda: time.sleep(0.1), "--every", "1s", "--for", "20s")
                print(f"probed: {'added at   -e' in answer}")
            print(f"time of a pass after {hunts} hunts: {ratio() / before:.2f} of before")


def seconds_of(traffic: str) -> float:
    began = time.monotonic()
    subprocess.run(traffic, shell=True, stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - began


def hunt(pid: str, traffic: str, *options: str) -> None:
    """Plain traffic before and after it cancels a steady drift of the machine's speed."""

    def turn() -> tuple[float, float]:
        before = _thread_seconds(int(pid), is_agent=False, figure=_WAITING)
        seconds = seconds_of(traffic)
        return seconds, _gained(before, _thread_seconds(int(pid), is_agent=False, figure=_WAITING))

    def waiting(turns: list[tuple[float, float]]) -> float:
        return sum(waited for _, waited in turns) / sum(seconds for seconds, _ in turns)

    hunted: list[tuple[float, float]] = []
    plain = [turn() for _ in range(PLAIN_TURNS)]
    before = family_bytes(int(pid))
    print(during_a_hunt(int(pid), lambda: hunted.append(turn()), *options))
    after = family_bytes(int(pid))
    plain += [turn() for _ in range(PLAIN_TURNS)]
    times = [[seconds for seconds, _ in turns] for turns in (plain, hunted)]
    print(
        f"a hunt of {sum(times[1]):.0f} s: throughput {statistics.mean(times[0]) / statistics.mean(times[1]):.2f}; "
        f"waiting for a core {waiting(hunted):.1%}, plain {waiting(plain):.1%}; memory after {after / before:.2f}"
    )


def server_memory(pid: str, traffic: str, *options: str) -> None:
    """Apart from `hunt`, since these readings slow the server."""

    def look() -> None:
        with subprocess.Popen(traffic, shell=True, stdout=subprocess.DEVNULL) as client:
            while client.poll() is None:
                seen.append(family_bytes(int(pid)) / before)
                time.sleep(0.05)

    seen: list[float] = []
    before = family_bytes(int(pid))
    print(during_a_hunt(int(pid), look, *options))
    print(f"during {peak(seen):.2f}; after {family_bytes(int(pid)) / before:.2f}")


def peaks(pid: str, traffic: str, pairs: str = "10") -> None:
    def watched() -> float:
        process = heapgraph.attach(int(pid))
        assert isinstance(process, AgentProcess)
        with tempfile.TemporaryDirectory() as folder:
            watch = PeakWatch(process, Recorder(Path(folder), int(pid), "", "hunt", Clock()))
            time.sleep(0.2)
            before = _thread_seconds(int(pid), is_agent=True, figure=_RUNNING)
            seconds = seconds_of(traffic)
            shares.append(
                _gained(before, _thread_seconds(int(pid), is_agent=True, figure=_RUNNING)) / seconds
            )
            watch.stop()
        return seconds

    shares: list[float] = []
    # The order alternates, so that a drift favours neither.
    runs = [
        (seconds_of(traffic), watched()) if at % 2 else (watched(), seconds_of(traffic))[::-1]
        for at in range(int(pairs))
    ]
    ratios = sorted(plain / watching for plain, watching in runs)
    print(f"throughput {statistics.median(ratios):.3f} ({ratios[0]:.2f} to {ratios[-1]:.2f})")
    print(f"the agent's threads ran for {statistics.median(shares):.2%} of the time")


def recording(
    plain: str, plain_traffic: str, recorded: str, recorded_traffic: str, pairs: str = "100"
) -> None:
    """Twin servers get their traffic in short turns, since the machine's speed drifts. Dumps count too."""
    servers, turns = [psutil.Process(int(pid)) for pid in (plain, recorded)], []
    extra_bytes = []
    for at in range(int(pairs)):
        order = [(0, plain_traffic), (1, recorded_traffic)][:: 1 if at % 2 else -1]
        turns.append(
            [seconds for _, seconds in sorted((which, seconds_of(traffic)) for which, traffic in order)]
        )
        if not servers[1].children():
            extra_bytes.append(servers[1].memory_info().rss - servers[0].memory_info().rss)
    ratios = [first / second for first, second in turns]
    error = statistics.stdev(ratios) / len(ratios) ** 0.5
    plain_seconds, recorded_seconds = map(sum, zip(*turns, strict=True))
    print(
        f"throughput {plain_seconds / recorded_seconds:.3f} (standard error {error:.3f}) in {recorded_seconds:.0f} s"
    )
    print(f"RSS between dumps {statistics.median(extra_bytes) / 1e6:+.1f} MB")


def _thread_seconds(pid: int, is_agent: bool, figure: int) -> dict[str, float]:
    seconds = {}
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):  # it has just ended
            if (thread / "comm").read_text().startswith("heapgraph") == is_agent:
                seconds[thread.name] = int((thread / "schedstat").read_text().split()[figure]) / 1e9
    return seconds


def _gained(before: dict[str, float], after: dict[str, float]) -> float:
    return sum(seconds - before.get(thread, 0) for thread, seconds in after.items())


if __name__ == "__main__":
    parts = (memory, yjit, hunt, server_memory, peaks, recording)
    {part.__name__: part for part in parts}[sys.argv[1]](*sys.argv[2:])
