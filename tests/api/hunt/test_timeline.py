"""The time line's file: what is written is read back, whatever cuts or damages it."""

import json
import os

import pytest

from heapgraph.capture.recorder import Recorder
from heapgraph.common import followed, timeline
from heapgraph.common.clock import Clock
from heapgraph.common.frames import Stack


@pytest.fixture
def recorder(tmp_path):
    recorder = Recorder(tmp_path / "7", 7, "ruby app.rb", "hunt", Clock())
    recorder.add("reading", work=10, rss_bytes=5000)
    recorder.begin()
    recorder.add("dump", work=10, file="1.json", dump_time="noon")
    recorder.add("track", key="k", removals=[], is_whole=True)
    recorder.add("reading", work=20, sizes={"k": 3})
    recorder.add("stacks", key="k", stacks=[{"objects": 2, "frames": ["a.rb:1:in b"]}])
    recorder.add("dump", work=20, file="round-2/1.json", dump_time="dusk")
    recorder.add("reading", work=30, sizes={"k": 5})
    recorder.add("end", ending="killed")
    return recorder


def content(recorder):
    return (recorder.folder / timeline.FILE_NAME).read_bytes()


def test_it_is_private_and_reads_back_as_the_hunt_saw_it(recorder):
    [found] = timeline.decode(content(recorder).splitlines())
    assert found == recorder.timeline
    assert (found.pid, found.ending, found.tracks["k"].sizes) == (7, "killed", [3, 5])
    assert (recorder.folder / timeline.FILE_NAME).stat().st_mode & 0o077 == 0


def test_a_cut_anywhere_costs_only_its_line(recorder):
    whole = content(recorder)
    for length in range(whole.index(b"\n"), len(whole)):
        [found] = timeline.decode(whole[:length].splitlines())
        assert (len(found.records), found.damaged_lines) == (whole[: length + 1].count(b"\n"), 0)


@pytest.mark.parametrize(
    "line",
    [
        b"\xff\x00",
        b"[]",
        b"[" * 100_000,
        b'{"kind":"reading","time":NaN,"work":1}',
        b'{"kind":"reading","time":1,"work":1e99}',
        b'{"kind":"reading","time":1,"work":1,"sizes":{"k":-1}}',
        b'{"kind":"census","time":1,"containers":[[1]]}',
        b'{"kind":"end","time":1,"ending":"asleep"}',
    ],
    ids=lambda line: repr(line[:60]),
)
def test_a_damaged_line_is_counted_and_changes_nothing_else(recorder, line):
    lines = content(recorder).splitlines()
    [found] = timeline.decode([*lines[:3], line, *lines[3:]])
    assert (found.damaged_lines, found.records, found.tracks) == (
        1,
        recorder.timeline.records,
        recorder.timeline.tracks,
    )


def test_further_kinds_and_keys_are_kept_and_a_newer_format_is_refused(recorder):
    lines = [*content(recorder).splitlines(), b'{"kind":"peak","time":1,"rss_bytes":9}']
    [found] = timeline.decode(line.replace(b'"work"', b'"threads":4,"work"') for line in lines)
    assert (found.readings, found.records[-1]["kind"], found.damaged_lines) == (
        recorder.timeline.readings,
        "peak",
        0,
    )
    with pytest.raises(timeline.NewerFormatError):
        timeline.decode([lines[0].replace(b'"format":1', b'"format":2')])


def test_a_running_hunts_file_has_not_ended(recorder):
    assert timeline.has_ended(recorder.folder / timeline.FILE_NAME)
    Recorder(recorder.folder, 7, "ruby app.rb", "hunt", Clock()).begin()
    assert not timeline.has_ended(recorder.folder / timeline.FILE_NAME)


def test_a_dump_gets_what_was_known_before_the_next(recorder):
    early = recorder.timeline.up_to("noon")
    assert (early.tracks["k"].sizes, early.ending, len(early.dumps)) == ([3], "running", 1)


def test_a_second_hunt_appends_its_own_even_after_a_cut(recorder):
    (recorder.folder / timeline.FILE_NAME).write_bytes(content(recorder)[:-9])
    second = Recorder(recorder.folder, 7, "ruby app.rb", "hunt", Clock())
    second.begin()
    assert timeline.decode(content(recorder).splitlines())[1] == second.timeline


def test_records_wait_while_the_disk_is_full(recorder, monkeypatch):
    write, room = os.write, [10]

    def cramped(descriptor, data):
        if not room:
            raise OSError(28, "No space left on device")
        return write(descriptor, data[: room.pop()])

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", cramped)
        recorder.add("reading", work=40)
    recorder.add("reading", work=50)
    assert timeline.decode(content(recorder).splitlines()) == [recorder.timeline]


FOLLOWED = {
    "format": 1,
    "dump_time": "noon",
    "followed": [
        {
            "fingerprint": "f",
            "is_whole": True,
            "seconds": [0, 1],
            "work": [0, 9],
            "sizes": [1, 2],
            "stacks": [{"objects": 2, "frames": ["a.rb:1:in b"]}],
        }
    ],
}


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (lambda text: text[:-9], "is damaged"),
        (lambda text: b"[]", "is damaged"),
        (lambda text: text.replace(b'"sizes": [1', b'"sizes": [0, 1'), "is damaged"),
        (lambda text: text.replace(b'"sizes": [1', b'"sizes": [1e99'), "is damaged"),
        (lambda text: text.replace(b"noon", b"dusk"), "belongs to another dump"),
        (lambda text: text.replace(b'"format": 1', b'"format": 2'), "comes from a newer heapgraph"),
    ],
)
def test_a_followed_file_is_read_or_refused(damage, fault):
    text = json.dumps(FOLLOWED).encode()
    expected = followed.SizeSeries("f", True, [0, 1], [0, 9], [1, 2], [Stack(2, ["a.rb:1:in b"])])
    assert followed.decode(text, "noon") == [expected]
    with pytest.raises(ValueError, match=fault):
        followed.decode(damage(text), "noon")


def test_redaction_leaves_the_place_of_a_label_and_not_its_text(tmp_path):
    totals = [{"name": "label at app.rb:3\tfor bob", "runs": 1, "raised_bytes": 0, "largest_bytes": 0}]
    plain, redacted = (
        Recorder(tmp_path / str(hides), 7, "ruby app.rb --key=1", "hunt", Clock(), hides)
        for hides in (False, True)
    )
    for recorder in (plain, redacted):
        recorder.begin()
        recorder.add("activities", totals=totals)
    assert plain.timeline.activities[0].name == "for bob"
    for each in (redacted.timeline, plain.timeline.redacted()):
        assert (each.command, each.activities[0].name) == ("ruby app.rb …", "label at app.rb:3")
    assert "bob" not in (redacted.folder / "timeline.jsonl").read_text()
