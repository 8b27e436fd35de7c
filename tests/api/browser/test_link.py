import zipfile
from pathlib import Path
from urllib.parse import parse_qs, urlsplit
from urllib.request import ProxyHandler, build_opener

import pytest

from heapgraph.queries import catalog
from heapgraph.queries.parameters import used_in
from support.heaps import Heap


def filled_in(link):
    return {key: value for key, (value,) in parse_qs(urlsplit(link["url"]).query).items()}


@pytest.fixture
def opened(monkeypatch):
    urls = []
    monkeypatch.setattr("webbrowser.open", urls.append)
    return urls


def test_the_objects_are_loaded_and_the_link_is_opened_without_the_password(cli, graph, opened, tmp_path):
    heap = Heap(base=0x7A5000000000)
    heap.module("Shelf", heap.instance("Book", memsize=5000))
    dump = graph.load(heap.write(tmp_path / "browser-shelf.json"), objects=False)
    printed = cli("browser")
    (url,) = opened
    assert printed.stdout.splitlines()[0] == url
    assert graph.dump(dump.name).info.has_objects
    path = graph.cypher(filled_in({"url": url})["arg"])[0]["path"]
    assert [node["label"] for node in path["nodes"]] == ["Shelf", "Book"]

    password_file = Path(printed.stdout.split("password in ")[1].strip())
    assert password_file.read_text().strip() == graph.database.address.password
    assert graph.database.address.password not in printed.stdout + printed.stderr


def test_cypher_of_ones_own_gets_its_dump(cli, graph, examples):
    text = "MATCH (c:Class {dump: $dump, name: $name}) RETURN c.objects AS objects"
    link = cli.json("browser", text, examples[1], "-p", "name=Cart", "--no-open")
    assert graph.cypher(filled_in(link)["arg"]) == [{"objects": 1000}]


@pytest.mark.parametrize(("length", "fits"), [(6000, True), (9000, False)])
def test_a_link_is_never_too_long_for_the_server(cli, length, fits):
    text = f"RETURN '{'x' * length}'"
    link = cli.json("browser", text, "--no-open")
    assert link["has_query"] == fits == ("arg" in filled_in(link))
    with build_opener(ProxyHandler({})).open(link["url"]) as response:
        assert response.status == 200
    assert (text in cli("browser", text, "--no-open").stdout) != fits


def test_for_a_server_of_ones_own_it_says_what_to_open(cli, graph, opened):
    address = graph.database.address
    printed = cli("browser", "RETURN 1", "--uri", address.uri, env={"NEO4J_PASSWORD": address.password})
    assert "http://127.0.0.1:7474/browser/?dbms=bolt://neo4j@127.0.0.1" in printed.stdout
    assert "with your own password" in printed.stdout
    assert address.password not in printed.stdout
    assert opened == []


def test_in_a_container_the_link_has_the_published_addresses(cli, graph):
    address = graph.database.address
    env = {
        "NEO4J_PASSWORD": address.password,
        "HEAPGRAPH_BROWSER_URL": "http://127.0.0.1:1474/browser/",
        "HEAPGRAPH_BROWSER_BOLT": "bolt://127.0.0.1:1687",
    }
    printed = cli("browser", "RETURN 1", "--uri", address.uri, env=env).stdout
    assert "http://127.0.0.1:1474/browser/?dbms=bolt://neo4j@127.0.0.1:1687&" in printed


def test_the_favourites_are_the_whole_library_with_values(cli, graph, examples, tmp_path):
    graph.load(examples[0])
    cli("browser", "--save", tmp_path)
    with zipfile.ZipFile(tmp_path / "heapgraph-favourites.zip") as archive:
        scripts = {Path(name).stem: archive.read(name).decode() for name in archive.namelist()}
    assert scripts.keys() == set(catalog.names())
    assert not any(map(used_in, scripts.values()))
    (history,) = graph.cypher(scripts["class-history"])
    assert history["counts"][-1] > 0
    assert "Cannot write" in cli("browser", "--save", tmp_path / "heapgraph.grass", status=1).stderr
