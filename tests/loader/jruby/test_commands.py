"""JRuby dumps through the commands and a real Neo4j."""

import io
import json
from pathlib import Path

import pytest

from heapgraph import UsageError
from heapgraph.api.export import export
from support.hprof import small_shop
from support.jruby import running
from support.outside import PROJECT, shared


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    path = tmp_path_factory.mktemp("jruby") / "shop.hprof"
    path.write_bytes(small_shop().bytes())
    return path


def test_why_names_the_key(cli, shop):
    paths = [path["text"] for path in cli.json("why", "Order", shop)["paths"]]
    assert 'Object::ORDERS["first"] → Order' in paths


def test_a_question_about_allocation_sites_is_refused(cli, shop):
    assert "no allocation sites" in cli("top", shop, "--by", "site", status=1).stderr


@pytest.mark.parametrize("name", ["shop.json", "shop.rbkit"])
def test_an_export_loads_again(cli, shop, tmp_path, name):
    cli("export", shop, "-o", tmp_path / name)
    before, after = (cli.json("summary", dump) for dump in (shop, tmp_path / name))
    assert after["runtime"] == {"shop.json": "alienist", "shop.rbkit": "rbkit"}[name]
    assert (after["objects"], after["bytes"]) == (before["objects"], before["bytes"])


def test_an_export_of_a_redacted_dump_has_no_strings(cli, shop):
    assert "leave at door" in cli("export", shop, "--format", "alienist").stdout
    redacted = cli("export", shop, "--format", "alienist", "--redact").stdout
    assert "@note" in redacted
    assert "leave at door" not in redacted


def test_an_unknown_format_is_refused(graph, shop):
    with pytest.raises(UsageError, match="Cannot export as yaml"):
        export(graph.dump(shop), io.BytesIO(), "yaml")


@pytest.mark.extended
@pytest.mark.parametrize("version", ["9.4.14.0", "10.1.2.0"])
def test_recorded_dumps(cli, version):
    before, after = (
        shared("data", "jruby", f"jruby-{version}-{when}.hprof.zst") for when in ("before", "after")
    )
    table = json.loads(after.with_name("truth.json").read_text())["dumps"][after.name]["sessions_hash"]

    (suspect,) = cli.json("leaks", before, after)["suspects"]
    assert (suspect["class"], suspect["counts"]) == ("Registry::Session", [500, 2000])
    assert [(holder["address"], holder["path"]) for holder in suspect["holders"]] == [
        (table["id"], "Registry::SESSIONS → Hash")
    ]
    assert cli.json("why", table["id"], after)["retained_bytes"] == table["retained_bytes"]
    (path,) = cli.json("why", "Registry::Session", after)["paths"]
    assert path["text"].startswith('Registry::SESSIONS["s')


LEAKING = {
    "logins": ["Accounts::BY_ID → Hash", "Presence::ONLINE → Array"],
    "outbox": ["App::OUTBOX → Outbox @queue → Thread::Queue"],
    "tracing": ["Thread[:spans] → Array"],
    "widgets": ["App::BUS → EventBus @listeners[:theme_changed] → Array"],
}


def run_zoo(cli, graph, folder, *cases):
    """Return the report on one process that runs all these cases, and their answers."""
    dumps = [folder / f"{cases[0]}-{number}.hprof" for number in (1, 2, 3)]
    with running(Path(__file__).with_name("zoo.rb"), PROJECT / "tests" / "zoo", *cases) as ruby:
        for dump in dumps:
            assert ruby.stdout.readline() == b"ready\n"
            cli("capture", ruby.pid, "-o", dump)
            ruby.stdin.write(b"\n")
        answers = json.loads(ruby.stdout.readline())
    return graph.leaks(*dumps), answers


@pytest.mark.extended
def test_each_leak_of_a_live_jruby_is_one_suspect(cli, graph, tmp_path):
    report, answers = run_zoo(cli, graph, tmp_path, *LEAKING)
    found = [
        (suspect.class_name, suspect.counts, [(holder.path, holder.length) for holder in suspect.holders])
        for suspect in report.suspects
    ]
    assert report.verdict == "leak"
    assert sorted(found) == sorted(
        (
            answer["leaked_class"],
            [rounds * answer["leaked_per_round"] for rounds in (2, 3, 4)],
            list(zip(holders, answer["holder_lengths"], strict=True)),
        )
        for holders, answer in zip(LEAKING.values(), answers, strict=True)
    )


@pytest.mark.extended
def test_a_live_jruby_without_a_leak_has_no_suspect(cli, graph, tmp_path):
    report, _ = run_zoo(cli, graph, tmp_path, "geocoder")
    assert (report.verdict, report.suspects) == ("none", [])
