import tempfile

import pytest


@pytest.fixture(autouse=True)
def sockets(monkeypatch):
    """A socket folder for one test. pytest's own paths can be too long for a socket."""
    with tempfile.TemporaryDirectory(prefix="hg") as folder:
        monkeypatch.setenv("HEAPGRAPH_SOCKETS", folder)
        yield
