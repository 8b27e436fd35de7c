"""All tests share one real Neo4j, in a home of their own."""

import os
import runpy
import signal

import pytest

import heapgraph
from heapgraph.database.managed import ManagedServer
from support.commands import Cli
from support.outside import PROJECT

# A shell's background job ignores Ctrl-C, and would pass that on to the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# An editable install does not rebuild the agent's single file by itself.
runpy.run_path(str(PROJECT / "scripts" / "build_agent.py"))["build"]()

# Their tests start servers or live processes without the `graph` fixture.
SLOW_FOLDERS = ("capture", "database", "docker", "managed", "store")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "graph" in item.fixturenames or item.path.parent.name in SLOW_FOLDERS:
            item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("NEO4J_")]:
            patch.delenv(name)
        for name in ("HEAPGRAPH_REDACT", "COLUMNS", "FORCE_COLOR"):
            patch.delenv(name, raising=False)
        patch.setenv("HEAPGRAPH_HOME", str(folder))
        patch.setenv("HEAPGRAPH_QUERIES", str(folder / "queries"))
        (folder / "remedies").mkdir()
        patch.setenv("HEAPGRAPH_REMEDIES", str(folder / "remedies"))
        patch.setenv("HEAPGRAPH_AOT", "0")
        # On small heaps Java's optimising compiler costs more than it saves.
        patch.setenv("HEAPGRAPH_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1")
        yield folder
        ManagedServer(folder).stop()


@pytest.fixture(scope="session")
def graph(home):
    """Its hold on the server also keeps other loads from switching the store under it."""
    with heapgraph.connect() as connected:
        connected.dumps()
        yield connected


@pytest.fixture(scope="session")
def cli(graph):
    return Cli()


@pytest.fixture(scope="session")
def examples():
    """Three real dumps in which `Checkout::CARTS` gains 500 `Cart`s each time."""
    return [PROJECT / "examples" / f"{number}.json.gz" for number in (1, 2, 3)]
