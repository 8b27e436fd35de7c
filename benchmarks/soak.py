"""Records a puma cluster under load, kills its workers at random moments, and checks the application and the answer.

python benchmarks/soak.py [MINUTES]
"""

import os
import random
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

import heapgraph

APPLICATION = Path(__file__).with_name("soak.ru")
BUDGET_BYTES = 40_000_000
SECONDS_BETWEEN_KILLS = 120  # on average
PATHS = {"/": 2000, "/metrics": 20, "/export": 1}


def soak(minutes: float, work: Path) -> None:
    folder, log = work / "recording", work / "puma.log"
    settings = {
        "RUBYOPT": f"-r{heapgraph.agent_path()}",
        "HEAPGRAPH_RECORD": str(folder),
        "HEAPGRAPH_RECORD_EVERY": "2s",
        "HEAPGRAPH_RECORD_SIZE": str(BUDGET_BYTES),
    }
    command = ["puma", "-w", "3", "-t", "2:2", "-b", "tcp://127.0.0.1:0", str(APPLICATION)]
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=os.environ | settings, stdout=output, stderr=output) as server,
    ):
        try:
            while log.read_text().count("booted") < 3 and server.poll() is None:
                time.sleep(0.1)
            counts = load(server.pid, re.findall(r"http://127\S+", log.read_text())[0], folder, minutes)
        finally:
            server.terminate()
    began = time.monotonic()
    with heapgraph.connect() as graph:
        report = graph.leaks(folder)
    assert report.recording
    print(dict(counts), f"read in {time.monotonic() - began:.0f} s", sep="\n")
    print(report.verdict, report.suspects[0].holders[0].path, report.suspects[0].app_line)
    print([(peak.name, len(peak.times), peak.kind) for peak in report.peaks])
    assert report.verdict == "leak" and report.recording.killed == counts["kills"]
    assert not counts["failed requests"] and counts["largest size"] <= BUDGET_BYTES
    assert not re.search(r"heapgraph|reaped|Error", log.read_text()), log.read_text()


def load(master: int, url: str, folder: Path, minutes: float) -> Counter[str]:
    """A worker is killed between two requests, so that none may fail. It is killed only once it has begun to record."""
    counts, deadline = Counter[str](), time.monotonic() + 60 * minutes
    kill_at = time.monotonic() + random.expovariate(1 / SECONDS_BETWEEN_KILLS)
    while time.monotonic() < deadline:
        try:
            urllib.request.urlopen(url + random.choices([*PATHS], [*PATHS.values()])[0], timeout=30).close()
        except OSError:
            counts["failed requests"] += 1
        counts["requests"] += 1
        if counts["requests"] % 10 == 0:
            with suppress(FileNotFoundError):
                size = sum(file.stat().st_size for file in folder.rglob("*"))
                counts["largest size"] = max(counts["largest size"], size)
        if time.monotonic() > kill_at:
            worker = random.choice(psutil.Process(master).children())
            if any("reading" in each.read_text() for each in folder.glob(f"*-{worker.pid}-*/timeline.jsonl")):
                worker.kill()
                counts["kills"] += 1
                kill_at = time.monotonic() + random.expovariate(1 / SECONDS_BETWEEN_KILLS)
                time.sleep(0.5)
        time.sleep(0.025)
    return counts


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        soak(float(sys.argv[1]) if sys.argv[1:] else 60, Path(temporary))
