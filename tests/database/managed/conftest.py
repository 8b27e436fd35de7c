import pytest

from heapgraph.database.managed import ManagedServer


@pytest.fixture(autouse=True)
def small_server(monkeypatch):
    monkeypatch.setenv("HEAPGRAPH_AOT", "0")
    monkeypatch.setenv("HEAPGRAPH_SERVER_MEMORY", "1G")


@pytest.fixture(scope="package")
def lasting_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("managed") / "a hömé 日本"
    yield home
    ManagedServer(home).stop()


@pytest.fixture
def server(lasting_home):
    """A server that outlives the test, because each start takes seconds."""
    return ManagedServer(lasting_home)


@pytest.fixture
def new_server(tmp_path):
    server = ManagedServer(tmp_path / "home")
    yield server
    server.stop()
