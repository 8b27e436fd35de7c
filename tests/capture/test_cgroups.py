"""A dump keeps within the limit of the whole cgroup. The cgroup folders are the tests' own, in a mount namespace."""

import threading

import psutil
import pytest

from heapgraph import attach
from heapgraph.capture.agent import DumpDeclinedError
from support.live import STALLING, need_namespaces, ruby_process, until

MB = 1_000_000
# The process's line in /proc/self/cgroup; the folder, limit and use; and the names of the file cache.
VERSIONS = {
    "v2": ("0::/pod/app", "pod", "memory.max", "memory.current", ""),
    "v1": ("4:cpu,memory:/pod/app", "memory/pod", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


class Cgroup:
    """The limit is on the pod, one level above the process."""

    def __init__(self, root, membership, folder, limit, usage, prefix):
        self.root, self.folder, self.usage, self.prefix = root, root / folder, usage, prefix
        (self.folder / "app").mkdir(parents=True)
        (root / "membership").write_text(f"{membership}\n")
        (self.folder / limit).write_text(f"{500 * MB}\n")
        (self.folder / "app" / limit).write_text(
            "max\n" if limit == "memory.max" else "9223372036854771712\n"
        )

    def use(self, megabytes, cache=0, tmpfs=0):
        figures = {"shmem": tmpfs, "inactive_file": cache // 2, "active_file": cache // 2}
        lines = (f"{self.prefix}{name} {size * MB}\n" for name, size in figures.items())
        (self.folder / "memory.stat").write_text("".join(lines))
        (self.folder / self.usage).write_text(f"{megabytes * MB}\n")

    def process(self, code=""):
        mounts = (
            'mount --bind "$0" /sys/fs/cgroup && mount --bind "$0/membership" /proc/$$/cgroup && exec "$@"'
        )
        return ruby_process(code, prefix=[*need_namespaces("--mount"), "sh", "-c", mounts, self.root])


@pytest.fixture(params=VERSIONS)
def cgroup(request, tmp_path):
    return Cgroup(tmp_path / "cgroup", *VERSIONS[request.param])


def test_a_dump_is_declined_without_room_and_file_cache_is_room(cgroup, tmp_path):
    with cgroup.process() as target, attach(target.pid) as process:
        cgroup.use(480, tmpfs=200)
        for fork in (True, False):
            with pytest.raises(
                DumpDeclinedError, match="0 MB can be spared below the cgroup's limit of 500 MB"
            ):
                process.dump(tmp_path / "dumps" / "1.json", fork=fork)
        assert not list(tmp_path.glob("dumps/*.json*"))
        cgroup.use(480, cache=200)
        process.dump(tmp_path / "dumps" / "1.json")


def test_the_copy_is_ended_when_the_cgroup_fills_up(cgroup, tmp_path):
    def fill():
        until(lambda: len(psutil.Process(target.pid).children(recursive=True)) == 2)
        cgroup.use(490)

    cgroup.use(100)
    with cgroup.process(STALLING) as target, attach(target.pid) as process:
        threading.Thread(target=fill).start()
        with pytest.raises(DumpDeclinedError, match="memory ran short below the cgroup's limit"):
            process.dump(tmp_path / "1.json")
        assert (psutil.Process(target.pid).children(), target.ask("1 + 1")) == ([], "2")


def test_a_limit_that_only_the_command_knows_counts(tmp_path, monkeypatch):
    with ruby_process() as target, attach(target.pid) as process:
        monkeypatch.setenv("HEAPGRAPH_LIMIT", "15MB")
        with pytest.raises(DumpDeclinedError, match="HEAPGRAPH_LIMIT of 15 MB"):
            process.dump(tmp_path / "1.json")
