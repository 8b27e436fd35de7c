import json
import shutil
from itertools import count

import pytest

from support.outside import PROJECT

# As the agent of each format wrote it, for `EXPORT=1 HEAPGRAPH_LIMIT=130000000 ruby --disable-gems shop.rb`.
[KILLED] = (PROJECT / "tests" / "data" / "recordings" / "1").iterdir()
RECORDS = [json.loads(line) for line in (KILLED / "timeline.jsonl").read_text().splitlines()]
DAY = 86_400
BEGAN = 1_700_000_000


class Fleet:
    """A copy of a recording from another machine. Its processes are variations of the real one, on other days."""

    def __init__(self, folder):
        self.folder, self._numbers = folder, count(2)

    def real(self):
        return _write(shutil.copytree(KILLED, self.folder / KILLED.name), RECORDS, day=0)

    def add(self, day, *, leaks=True, ending=None, in_peak=False, limit=60_000_000, **start):
        """Without dumps. One that does not leak keeps its first RSS, and one `in_peak` ends in the export."""
        export = next(each for each in RECORDS if each["kind"] == "rise")
        level = {} if leaks else dict.fromkeys(("rss_bytes", "used_bytes", "peak_rss_bytes"), 20_000_000)
        if in_peak:
            level |= {"limit_bytes": limit}
        records = [RECORDS[0] | {"host": f"web.{(number := next(self._numbers))}"} | start]
        for record in RECORDS[: RECORDS.index(export) + 1] if in_peak else RECORDS:
            if record["kind"] == "reading" or (record["kind"] == "rise" and leaks):
                records.append(record | level)
        if ending:
            records.append({"kind": "end", "time": records[-1]["time"], "ending": ending})
        (folder := self.folder / str(number)).mkdir(parents=True)
        return _write(folder, records, day)


def _write(folder, records, day):
    shift = BEGAN + day * DAY - RECORDS[0]["time"]
    shifted = [
        each | {key: each[key] + shift for key in ("time", "top_time") if key in each} for each in records
    ]
    shifted[0]["boot"] = "another"
    (folder / "timeline.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in shifted))
    return folder


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path / "recording")
