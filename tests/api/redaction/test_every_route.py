"""Plants secrets in a real process, then searches every answer and every stored byte for them."""

import subprocess

import pytest

import heapgraph
from heapgraph import UsageError
from heapgraph.queries import catalog
from support.outside import PROJECT, ruby

EVERYTHING = "MATCH (n {dump: $dump}) RETURN n, [(n)-[r]->() | r] AS edges"
ANY_DUMP = "MATCH (o:Object) WHERE o.value IS NOT NULL RETURN o.value"


def planted(folder, word, number):
    program = PROJECT / "tests/api/redaction/secrets.rb"
    subprocess.run(
        [ruby(), "--disable-gems", "-r", heapgraph.agent_path(), program, word, number],
        cwd=folder,
        check=True,
    )
    return [folder / f"tenants-{round}.json" for round in (1, 2, 3)]


def telling(texts, *secrets):
    return [name for name, text in texts.items() if any(secret.encode() in text for secret in secrets)]


def test_a_redacted_load_shows_and_stores_no_secret(cli, graph, home, tmp_path, monkeypatch):
    secrets = "swordfish", "411177772222"
    files = planted(tmp_path, *secrets)
    assert len(telling({file: file.read_bytes() for file in tmp_path.iterdir()}, *secrets)) == 6

    monkeypatch.setenv("HEAPGRAPH_REDACT", "1")
    with heapgraph.connect() as redacting:
        first, _, last = [redacting.dump(file).name for file in files]
        holders = [holder for suspect in redacting.leaks(*files).suspects for holder in suspect.holders]
        address = next(holder.address for holder in holders if holder.address)
        shown = {"cypher": repr(redacting.cypher(EVERYTHING, {"dump": last}))}
    for arguments in (
        *(["leaks", *files], ["report", *files], ["summary"], ["top", "-n", "500"], ["why", "Tenant"]),
        *(["show", address], ["whatif", "--clear", address], ["walk", "--address", address]),
        *(
            ["diff", first, last, "--by", "path"],
            ["flamegraph"],
            ["query", "threads"],
            ["query", "top-paths"],
        ),
    ):
        shown[" ".join(map(str, arguments))] = repr(cli(*arguments, "--format", "json"))
    shown["export"] = repr(cli("export", last))
    shown["redact"] = repr(cli("redact", *files, "-o", tmp_path / "public"))
    assert "Vault::BY_STRING[…] → Tenant" in cli("why", "Tenant").stdout
    assert telling({name: text.encode() for name, text in shown.items()}, *secrets) == []
    # Neo4j's transaction log has every value that was ever sent to it.
    written = [*home.rglob("*"), *(tmp_path / "public").iterdir()]
    assert not [file for file in written if file.is_file() and telling({file: file.read_bytes()}, *secrets)]


def test_a_dump_that_came_with_its_secrets_gives_none_away(cli, graph, tmp_path):
    secrets = "marlinspike", "511177772222"
    names = [graph.dump(file).name for file in planted(tmp_path, *secrets)]
    own_query = tmp_path / "values.cypher"
    own_query.write_text(f"// question: Which values are there?\n// returns: o.value\n{ANY_DUMP}")
    assert secrets[0] in cli("report", *names, "--format", "json").stdout

    for form in ("json", "html", "markdown"):
        assert telling({form: repr(cli("report", *names, "--redact", "-f", form)).encode()}, *secrets) == []
    assert "cannot hide" in cli("cypher", ANY_DUMP, "--redact", status=2).stderr
    with heapgraph.connect(redact=True) as redacting:
        listed = next(dump for dump in redacting.dumps() if dump.name == names[-1])
        for ask in (
            *(lambda: listed.why("Tenant"), lambda: listed.show("0x10"), lambda: listed.whatif("0x10")),
            *(
                listed.top,
                listed.flamegraph,
                listed.dominator_tree,
                listed.tables,
                lambda: listed.export(None),
            ),
            *(lambda: listed.walk(address="0x10"), lambda: redacting.leaks(listed)),
            *(lambda: redacting.diff(*names), lambda: redacting.cypher(EVERYTHING, {"dump": listed})),
            *(lambda: redacting.query(str(own_query)), lambda: listed.query("duplicate-strings")),
        ):
            with pytest.raises(UsageError, match="cannot hide"):
                ask()
    # `Graph.query` lets these read without naming a dump, because they return no value.
    assert {
        query.name
        for query in catalog.all_queries(print)
        if query.topic != "yours" and not any(each.type in ("dump", "dumps") for each in query.parameters)
    } == {"compare-tagged", "dumps"}


def test_a_mistyped_variable_is_refused(monkeypatch):
    monkeypatch.setenv("HEAPGRAPH_REDACT", "ture")
    with pytest.raises(UsageError, match="neither yes nor no"):
        heapgraph.connect()
