import signal

import numpy as np
import pytest
from arro3.core import Array, DataType, RecordBatch
from arro3.io import write_parquet

from heapgraph import DatabaseError
from heapgraph.database.managed import ManagedServer
from support.managed import ask, client, kill, processes_in, wait_until

NAMES = "MATCH (n) RETURN n.name ORDER BY n.name"


@pytest.fixture
def arguments(tmp_path):
    folder = tmp_path / "tables [é]"
    folder.mkdir()
    names = Array(["new 1", "new 2"], DataType.string())
    write_parquet(RecordBatch({":ID": np.arange(2), "name": names}), folder / "n.parquet")
    write_parquet(RecordBatch({":START_ID": np.array([0]), ":END_ID": np.array([1])}), folder / "r.parquet")
    files = [f"--nodes=Thing={folder}/n.parquet", f"--relationships=HOLDS={folder}/r.parquet"]
    return ["--id-type=actual", "--input-type=parquet", *files]


@pytest.fixture
def old(server, lasting_home):
    endpoint = server.start()
    ask(endpoint, "MATCH (n) DETACH DELETE n")
    ask(endpoint, "CREATE ({name: 'old'})")
    yield endpoint
    assert len(list((lasting_home / "server" / "stores").iterdir())) == 1


def test_the_new_graph_is_served_at_the_old_address(server, old, arguments):
    with server.in_use():
        new = server.replace_store(arguments, lambda: ask(old, NAMES) == ["old"])
    assert (new.uri, new.browser_url, new.password) == (old.uri, old.browser_url, old.password)
    assert ask(new, NAMES) == ["new 1", "new 2"]
    assert ask(new, "MATCH (:Thing)-[:HOLDS]->(n) RETURN n.name") == ["new 2"]


def test_a_changed_graph_stays(server, old, arguments):
    assert server.replace_store(arguments, lambda: False) is None
    assert server.start() == old
    assert ask(old, NAMES) == ["old"]


def test_another_client_is_not_disturbed(server, old, arguments, lasting_home):
    with ManagedServer(lasting_home).in_use():
        assert server.replace_store(arguments, lambda: True) is None
    assert server.start() == old


def test_a_write_after_the_last_look_is_not_lost(server, old, arguments):
    def write_and_approve():
        ask(old, "CREATE ({name: 'typed in Browser'})")
        return True

    assert server.replace_store(arguments, write_and_approve) is None
    assert ask(old, NAMES) == ["old", "typed in Browser"]


def test_a_failed_import_names_the_cause(server, old, tmp_path):
    with pytest.raises(DatabaseError, match=r"nothing was changed: .*absent\.parquet"):
        server.replace_store(["--input-type=parquet", f"--nodes={tmp_path}/absent.parquet"], lambda: True)
    assert ask(old, NAMES) == ["old"]


def test_sigkill_during_the_import(server, old, arguments, lasting_home):
    command = client(lasting_home, f"server.replace_store({arguments!r}, lambda: True)")
    wait_until(lambda: processes_in(lasting_home, "AdminTool"))
    kill(command.pid)
    command.communicate()
    assert server.start() == old
    assert ask(old, NAMES) == ["old"]
    assert not processes_in(lasting_home, "AdminTool")


@pytest.mark.extended
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("step", "names"), [("stores.put_in_service", ["old"]), ("launch.bring_up", ["new 1", "new 2"])]
)
def test_sigkill_on_either_side_of_the_switch(server, old, arguments, lasting_home, step, names):
    code = f"""
import os
from heapgraph.database.managed import launch, stores
{step} = lambda *_: os.kill(os.getpid(), 9)
server.replace_store({arguments!r}, lambda: True)
"""
    command = client(lasting_home, code)
    command.communicate()
    assert command.returncode == -signal.SIGKILL
    assert not server.status().running
    assert ask(server.start(), NAMES) == names
