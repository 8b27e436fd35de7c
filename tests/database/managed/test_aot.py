import shutil

import psutil
import pytest

from heapgraph.common.locks import is_locked
from heapgraph.database.managed import aot, processes
from heapgraph.database.managed.jars import Distribution
from support.managed import ask, processes_in, wait_until


def maps(endpoint, file):
    return any(region.path == str(file.resolve()) for region in psutil.Process(endpoint.pid).memory_maps())


@pytest.mark.extended
def test_caches_are_made_in_the_background_used_and_harmless_when_damaged(server, tmp_path, monkeypatch):
    """This makes the user's real caches anew, so that every later test starts its servers faster."""
    monkeypatch.delenv("HEAPGRAPH_AOT")
    monkeypatch.delenv("HEAPGRAPH_JAVA_OPTIONS")
    cache = aot.cache_file(Distribution(), processes.SERVER)
    folder = cache.parent
    wait_until(lambda: not is_locked(folder), seconds=900)
    shutil.rmtree(folder, ignore_errors=True)
    server.stop()

    assert not maps(server.start(), cache)
    server.stop()
    (trainer,) = processes_in(folder, "managed.training")
    wait_until(lambda: trainer.nice() == 19)
    wait_until(lambda: not is_locked(folder), seconds=900)
    assert {file.name for file in folder.iterdir()} == {"AdminTool.aot", "Neo4jCommunity.aot", "training.log"}

    damaged = shutil.copy(cache, tmp_path / "damaged.aot")
    with damaged.open("r+b") as file:
        file.seek(cache.stat().st_size // 4)
        file.write(b"\xff" * (cache.stat().st_size // 8))
    with monkeypatch.context() as patch:
        patch.setattr(aot, "cache_file", lambda *_: damaged)
        assert ask(endpoint := server.start(), "RETURN 1") == [1]
        assert not maps(endpoint, damaged)
    server.stop()
    assert maps(server.start(), cache)
