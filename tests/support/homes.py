"""A home and a server of a test's own, for tests that kill or replace things."""

import json
import os
import subprocess
from collections import Counter
from contextlib import contextmanager

import pytest

from heapgraph.database.managed import ManagedServer
from support.commands import HEAPGRAPH


@contextmanager
def own_home(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEAPGRAPH_HOME", str(folder))
        try:
            yield folder
        finally:
            ManagedServer(folder).stop()


def start(*arguments, env=None, command=HEAPGRAPH):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*command, *map(str, arguments)], env={**os.environ, **(env or {})}, **pipes)


def contents(graph, dump):
    """A dump's whole graph, without anything that depends on its name or on the writer."""

    def words(properties):
        return json.dumps({key: value for key, value in properties.items() if key != "dump"}, sort_keys=True)

    nodes = graph.database.read(
        "MATCH (n {dump: $dump}) RETURN elementId(n) AS id, labels(n) AS labels, properties(n) AS properties, "
        "[(n)-[r]->(m) | [type(r), properties(r), elementId(m)]] AS out",
        {"dump": dump},
    )
    described = {node["id"]: (*sorted(node["labels"]), words(node["properties"])) for node in nodes}
    edges = [
        (described[node["id"]], kind, words(own), described[end])
        for node in nodes
        for kind, own, end in node["out"]
    ]
    return Counter(described.values()) + Counter(edges)
