"""Following objects in the report, and the source that it quotes."""

import json
import os
import shlex

import pytest

from heapgraph.api.report.source import Application
from heapgraph.cli.render.words import safe
from support.heaps import Heap, unpacked
from support.pages import HOSTILE, chromium, opened
from support.series import new_base

TENANTS = 6
GUILTY = f"    LOG << Visit.new # {HOSTILE.splitlines()[0]}"


def visits(path, base, step, file):
    """Six arrays gain 100 visits each. One visit takes 1,000 bytes, with its token."""
    heap = Heap(base)
    logs = [heap.array([], length=100 * step) for _ in range(TENANTS)]
    for number, log in enumerate(logs):
        heap.module(f"Tenant{'ABCDEF'[number]}", log)
    heap.module("Catalog", heap.array([heap.instance("Product", memsize=900) for _ in range(500)]))
    for number in range(100 * step):
        token = heap.string(f"{HOSTILE}-{number}", memsize=400)
        visit = heap.instance(
            f"Visit{HOSTILE}", token, memsize=600, file=file, line=6, generation=1 + number // 100
        )
        for log in logs:
            heap.refer(log, visit)
    return heap.write(path)


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    (folder / "app").mkdir()
    lines = [f"# line {number}" for number in range(1, 21)]
    lines[5] = GUILTY
    (folder / "app" / "visits.rb").write_text("\n".join(lines) + "\n")
    os.utime(folder / "app" / "visits.rb", (0, 0))  # well before the dumps
    return folder


@pytest.fixture(scope="module")
def files(app):
    base = new_base()
    return [visits(app / f"visits-{step}.json", base, step, str(app / "app/visits.rb")) for step in (1, 2, 3)]


@pytest.fixture(scope="module")
def file(cli, app, files):
    cli("report", *files, "--source", app, "-o", app / "report.html")
    return app / "report.html"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def rows(page, part):
    found = page.locator(f"{part} > .tree > li > .row")
    return [" ".join(text.split()) for text in found.evaluate_all("rows => rows.map(row => row.innerText)")]


def test_every_holder_opens_and_leads_down_and_up_again(browser, file, app):
    with opened(browser, file, width=360) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        links = page.locator(".all-holders a")
        assert links.count() == TENANTS
        links.last.click()
        page.locator("#object h3", has_text="Array of 300").wait_for()
        assert rows(page, "#object .holders") == ["80 B TenantF module"]
        assert rows(page, "#object .shared")[0].startswith("1.0 KB [")
        page.locator("#object .shared a").first.click()
        page.locator("#object h3", has_text="Visit").wait_for()
        assert page.locator("#object h3 code").first.text_content() == safe(f"Visit{HOSTILE}")
        assert f"{app}/app/visits.rb:6" in page.locator("#object dl").text_content()
        assert len(rows(page, "#object .holders")) == TENANTS
        token, own = rows(page, "#object .kept")
        assert token.startswith("400 B String") and "<img src=x" in token and own == "600 B its own size"
        assert page.locator("#object").evaluate("dialog => dialog.scrollWidth") == 360
        page.get_by_text("← Back").click()
        page.locator("#object h3", has_text="Array of 300").wait_for()
        page.keyboard.press("Escape")
        page.wait_for_url("**#closed")
        links.last.click()
        page.locator("#object[open]").wait_for()
        assert not page.locator("img").count()


def test_a_large_holder_opens_and_sums_up_what_it_leaves_out(browser, file):
    with opened(browser, file) as page:
        page.locator("#large a").click()
        page.locator("#object[open]").wait_for()
        *listed, rest, own = rows(page, "#object .kept")
        assert (len(listed), rest, own) == (3, "447 KB 497 other Product", "4.0 KB its own size")
        page.get_by_text("Close").click()
        catalog = page.locator("#dominators li", has=page.get_by_text("Catalog")).last
        page.locator("#dominators .toggle").first.click()
        page.get_by_label("Open Object").click()
        catalog.get_by_label("Open Catalog").click()
        assert "Array of 500" in catalog.text_content()


def test_the_extract_of_a_real_heap_adds_up_and_agrees_with_show(graph, tmp_path, monkeypatch):
    monkeypatch.setattr("heapgraph.api.report.extracts._OF_MAIN_DUMP", 1000)
    (file := tmp_path / "extract.json").write_bytes(
        unpacked("3.1") + b"\n" * 13
    )  # a dump that no other test loads
    dump, (heap,) = graph.dump(file), graph.report(file).heaps
    assert 1000 <= len(heap.objects) < 1200 and heap.objects[0].retained_bytes == dump.info.reachable_bytes
    totals = [each.bytes + sum(part.retained_bytes for part in each.remainder) for each in heap.objects]
    for each in heap.objects[1:]:
        totals[each.dominator.object] += each.retained_bytes
    assert totals == [each.retained_bytes for each in heap.objects]
    for each in [each for each in heap.objects if each.address][::100]:
        shown = dump.show(each.address, limit=10_000)
        assert (each.label, each.retained_bytes, each.site) == (shown.label, shown.retained_bytes, shown.site)
        holders = {heap.objects[holder.object].address for holder in each.holders}
        assert holders and holders <= {row["address"] for row in shown.referrers}


def test_a_long_chain_does_not_swell_the_page(graph, tmp_path):
    heap = Heap(new_base())
    link = heap.instance("Link")
    for _ in range(20_000):
        link = heap.instance("Link", link)
    heap.module("Chain", link)
    (extract,) = graph.report(heap.write(tmp_path / "chain.json")).heaps
    assert len(extract.objects) < 1000


def test_it_quotes_the_source_as_text_and_says_how_to_go_on(browser, file, files):
    with opened(browser, file) as page:
        assert page.locator(".source .guilty").text_content() == safe(GUILTY)
        assert page.locator(".source li").first.text_content() == "# line 2"
        assert page.locator(".source figcaption").text_content() == "app/visits.rb:6"
        assert "of the heap in use from dump visits-2 to visits-3" in page.locator(".suspect").text_content()
        assert shlex.split(page.locator("#origin pre").first.text_content())[2:] == [
            *map(str, files),
            "--source",
            str(files[0].parent),
        ]
        assert page.locator("#origin td code").all_text_contents() == [*map(str, files)]
        why = shlex.split(page.locator(".suspect details pre").first.text_content())
        *loads, link = map(shlex.split, page.locator("pre.browser").text_content().splitlines())
    assert why[-1] == str(files[-1])
    assert [load[1:] for load in loads] == [["load", str(each), "--name", each.stem] for each in files]
    assert link[1:] == ["browser", "top-paths", "visits-3"]


def test_redact_leaves_the_source_out(cli, app, files):
    names = [file.stem for file in files]
    assert "line 5" in cli("report", *files, "--source", app, "-f", "json").stdout
    for dumps in (files, names):
        found = json.loads(cli("report", *dumps, "--source", app, "--redact", "-f", "json").stdout)
        assert found["sources"] == [] and not any(each["value"] for each in found["heaps"][0]["objects"])


def test_only_ruby_source_inside_the_application_is_read(tmp_path, monkeypatch):
    project = tmp_path / "shop"
    inside = ["Gemfile", ".env", "config/master.key", "config/database.yml.erb", "lib/ok.rb"]
    for name in [
        "other/secret.rb",
        *(f"shop/{each}" for each in (*inside, "vendor/gems/rack-3.0.0/rack.rb")),
    ]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("text\n")
    (project / "key.rb").symlink_to("config/master.key")
    (project / "out.rb").symlink_to("../other/secret.rb")
    (project / "loop.rb").symlink_to("loop.rb")
    (project / "huge.rb").write_text("#\n" * 2_000_000)
    os.mkfifo(project / "pipe.rb")
    monkeypatch.chdir(project / "config")
    application = Application(None)
    refused = [
        *inside[:-1],
        *("vendor/gems/rack-3.0.0/rack.rb", "../other/secret.rb", tmp_path / "other/secret.rb"),
        *(
            "/app/../other/secret.rb",
            "key.rb",
            "out.rb",
            "loop.rb",
            "huge.rb",
            "pipe.rb",
            "a\0.rb",
            "a" * 5000,
        ),
    ]
    assert [name for name in refused if application.excerpt(f"{name}:1", None)] == []
    assert [application.excerpt(f"lib/ok.rb:{line}", None) for line in (0, 2, "x")] == [None] * 3
    (tmp_path / "other/lib").mkdir()
    (tmp_path / "other/lib/ok.rb").write_text("an earlier release\n")
    assert application.excerpt(f"{tmp_path}/other/lib/ok.rb:1", None).lines == ["text"]
    here, deployed = (
        application.excerpt(f"{root}/lib/ok.rb:1", None) for root in (project, "/srv/releases/7")
    )
    assert (here.lines, here.is_doubtful, deployed.file, deployed.is_doubtful) == (
        ["text"],
        False,
        "lib/ok.rb",
        True,
    )
    assert application.excerpt("lib/ok.rb:1", "2020-01-01T00:00:00Z").is_doubtful

    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert Application(None).excerpt("other/secret.rb:1", None) is None


def test_source_reads_the_same_however_it_was_saved(tmp_path):
    (tmp_path / "a.rb").write_bytes(b"\xef\xbb\xbfone\r\n\ttwo\x0c # caf\xe9\r\nthree")
    assert Application(tmp_path).excerpt("a.rb:3", None).lines == ["one", "  two\x0c # caf\ufffd", "three"]
