"""How long a month's recording takes to read: 14 workers that are restarted daily.

python benchmarks/month.py FOLDER

FOLDER is a recording of one process that lived for a day or more. It stays the only process with dumps.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import heapgraph

DAYS, WORKERS = 30, 14


def month(process: Path, folder: Path) -> int:
    """Returns the bytes of its time lines."""
    records = [json.loads(line) for line in (process / "timeline.jsonl").read_text().splitlines()]
    shutil.copytree(process, folder / process.name)
    for number in range(1, DAYS * WORKERS):
        shift = 86_400 * (number // WORKERS)
        moved = [
            each | {key: each[key] - shift for key in ("time", "top_time") if key in each} for each in records
        ]
        moved[0] |= {"pid": number, "release": f"day-{number // WORKERS}"}
        (folder / str(number)).mkdir()
        (folder / str(number) / "timeline.jsonl").write_text(
            "".join(f"{json.dumps(each)}\n" for each in moved)
        )
    return sum(file.stat().st_size for file in folder.glob("*/timeline.jsonl"))


if __name__ == "__main__":
    [timeline] = Path(sys.argv[1]).glob("*/timeline.jsonl")
    with tempfile.TemporaryDirectory() as temporary, heapgraph.connect() as graph:
        size = month(timeline.parent, Path(temporary))
        graph.leaks(timeline.parent)
        began = time.monotonic()
        for file in Path(temporary).glob("*/timeline.jsonl"):
            [*map(json.loads, file.read_bytes().splitlines())]
        parsed = time.monotonic()
        report = graph.leaks(temporary)
        seconds = time.monotonic() - parsed
    print(
        f"{len(report.processes)} processes, {size / 1e6:.0f} MB of time lines: {report.verdict} in {seconds:.1f} s"
    )
    print(f"{seconds / (parsed - began):.1f} times as long as Python takes to parse them")
