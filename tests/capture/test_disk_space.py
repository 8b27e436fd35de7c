"""A dump leaves room on its disk, whichever way it is taken. The disks are real, and small."""

import shutil
import subprocess
import threading
from contextlib import contextmanager

import pytest

from heapgraph import attach
from heapgraph.capture import disk_space, jvm
from heapgraph.capture.live import DumpDeclinedError
from support import outside
from support.live import ruby_process

MB = 1 << 20
# Few objects, so that no estimate from their count foresees 60 MB of text.
LONG_STRINGS = "KEPT = Array.new(60) { |i| i.to_s.ljust(1 << 20) }"


@contextmanager
def disk(folder, megabytes):
    """Afterwards, it checks that the disk was never near full."""
    folder.mkdir(exist_ok=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]).returncode:
        outside.missing("the right to mount a small file system")
    free, is_done = [], threading.Event()

    def watch():
        while not is_done.wait(0.001):
            free.append(shutil.disk_usage(folder).free)

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield free
    finally:
        is_done.set()
        watcher.join()
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("via", [None, "env"])
def test_a_dump_that_cannot_fit_is_declined_before_anything_is_written(via, tmp_path):
    with ruby_process() as target, attach(target.pid, via=via) as process, disk(tmp_path, 2) as free:
        with pytest.raises(DumpDeclinedError, match=r"takes about .* has 2.1 MB free, and 210 KB must stay"):
            process.dump(tmp_path / "new" / "1.json")
        assert list(tmp_path.iterdir()) == []
        assert process.stats().live_slots
    assert set(free) <= {2 * MB}


@pytest.mark.parametrize(("via", "fork"), [(None, True), (None, False), ("env", True)])
def test_a_dump_that_is_larger_than_foreseen_leaves_room(via, fork, tmp_path):
    with (
        ruby_process(LONG_STRINGS) as target,
        attach(target.pid, via=via) as process,
        disk(tmp_path, 40) as free,
    ):
        with pytest.raises(DumpDeclinedError, match="disk"):
            process.dump(tmp_path / "1.json", fork=fork)
        assert (list(tmp_path.iterdir()), target.ask("1 + 1")) == ([], "2")
        assert process.stats().live_slots
    assert min(free, default=40 * MB) >= 4 * MB


def test_dumps_are_taken_for_as_long_as_they_fit(tmp_path):
    with ruby_process() as target, attach(target.pid) as process, disk(tmp_path, 32) as free:
        with pytest.raises(DumpDeclinedError):
            for number in range(99):
                process.dump(tmp_path / f"{number}.json")
        size = (tmp_path / "0.json").stat().st_size
    assert 3.2 * MB <= min(free) < 3.2 * MB + 3 * size


def test_the_far_side_keeps_room_for_an_in_process_dump(tmp_path):
    with (
        disk(tmp_path / "far", 2),
        ruby_process() as target,
        attach(target.pid, via=f"env TMPDIR={tmp_path / 'far'}") as process,
    ):
        with pytest.raises(DumpDeclinedError, match="far on the far side"):
            process.dump(tmp_path / "1.json", fork=False)
        process.dump(tmp_path / "1.json")


def test_a_writer_that_cannot_be_stopped_is_discarded_as_it_writes(tmp_path):
    """It writes as a JVM does, to a file that it keeps open."""
    writer = f"f = File.open('{tmp_path}/heap.hprof', 'w'); 230.times {{ f.syswrite('x' * (1 << 20)); sleep 0.01 }}"
    with disk(tmp_path, 200) as free, pytest.raises(DumpDeclinedError, match="more than 189 MB"):
        jvm._run_within([outside.ruby(), "-e", writer], tmp_path, disk_space.budget(1, tmp_path))
    assert min(free) > 0


def test_only_a_folder_that_heapgraph_makes_ignores_itself(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "theirs").mkdir()
    with ruby_process() as target, attach(target.pid) as process:
        process.dump(tmp_path / "ours" / "7" / "1.json")
        process.dump(tmp_path / "theirs" / "1.json")
    status = subprocess.check_output(["git", "status", "--porcelain", "-uall"], cwd=tmp_path, text=True)
    assert status.split() == ["??", "theirs/1.json", "??", "theirs/1.json.names"]
    assert list(tmp_path.rglob(".gitignore")) == [tmp_path / "ours" / ".gitignore"]
