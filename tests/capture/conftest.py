import tempfile
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def sockets(monkeypatch):
    """A socket folder for one test. pytest's own paths can be too long for a socket."""
    with tempfile.TemporaryDirectory(prefix="hg") as folder:
        monkeypatch.setenv("HEAPGRAPH_SOCKETS", folder)
        yield Path(folder)


@pytest.fixture(
    params=[
        None,
        *(pytest.param(version, marks=pytest.mark.extended) for version in ("2.7", "3.4", "4.0")),
        *(
            pytest.param(version, marks=[pytest.mark.extended, pytest.mark.exhaustive])
            for version in ("3.2", "3.3")
        ),
    ]
)
def version(request):
    """Each Ruby that the agent is tested on."""
    return request.param


# CI has time for these files on Debian's Ruby and on one more.
SECOND_RUBY = {
    "test_tracking.py": "4.0",
    "test_remote.py": None,
    "test_harmless.py": "3.4",
    "test_attach.py": "4.0",
    "test_attach_harmless.py": "4.0",
    "test_dump_facts.py": "3.4",
    "test_dump_memory.py": "4.0",
    "test_locked_copies.py": "3.4",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        version = item.callspec.params.get("version") if hasattr(item, "callspec") else None
        if version and SECOND_RUBY.get(item.path.name, version) != version:
            item.add_marker("exhaustive")
