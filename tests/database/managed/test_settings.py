import math

import pytest

from heapgraph import UsageError
from heapgraph.database.managed import settings

GIB = 1 << 30


@pytest.mark.parametrize(("text", "size"), [("4G", 4 * GIB), ("1.5 GiB", 1.5 * GIB), ("512mb", GIB / 2)])
def test_memory_can_be_set(monkeypatch, text, size):
    monkeypatch.setenv("HEAPGRAPH_SERVER_MEMORY", text)
    assert settings.server_memory() == size


@pytest.mark.parametrize(
    ("name", "text"),
    [("HEAPGRAPH_SERVER_MEMORY", text) for text in ("lots", "4", "100M")]
    + [("HEAPGRAPH_IDLE_MINUTES", text) for text in ("soon", "-1", "nan")],
)
def test_a_bad_setting_is_refused_by_name(new_server, monkeypatch, name, text):
    monkeypatch.setenv(name, text)
    with pytest.raises(UsageError, match=name):
        new_server.start()


def test_zero_idle_minutes_means_never(monkeypatch):
    monkeypatch.setenv("HEAPGRAPH_IDLE_MINUTES", "0")
    assert settings.idle_seconds() == math.inf


@pytest.mark.parametrize(("limit", "memory"), [(1800 << 20, 600 << 20), (GIB, GIB / 2)])
def test_memory_follows_a_container_limit(monkeypatch, limit, memory):
    monkeypatch.delenv("HEAPGRAPH_SERVER_MEMORY")
    monkeypatch.setattr(settings, "cgroup_limits", lambda: [limit])
    assert settings.server_memory() == memory


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "7"}),
        ("0::/", {"memory.max": "7"}),
        ("5:cpu:/x\n4:memory:/docker/1", {"memory/memory.limit_in_bytes": "7"}),
    ],
)
def test_limits_are_found_in_both_cgroup_versions(tmp_path, groups, files):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": groups}
    for name, text in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(settings.cgroup_limits(tmp_path)) == [7]
