import re
from dataclasses import replace
from itertools import pairwise

import pytest
from markdown_it import MarkdownIt

from heapgraph.api.redaction.results import without_values
from heapgraph.api.report import report
from heapgraph.capture.recorder import Recorder
from heapgraph.cli.render.leaks import growth_words
from heapgraph.cli.render.report import pictures
from heapgraph.cli.render.report.html import as_html
from heapgraph.cli.render.report.markdown import as_markdown
from heapgraph.cli.render.words import safe, size
from heapgraph.common.clock import Clock
from support.heaps import Heap
from support.pages import HOSTILE, chromium, opened
from support.series import series

SECRET = "hunter2"
SESSION = f"Session{HOSTILE}"
FILE = f"app/{HOSTILE}.rb"


def sessions(path, step):
    """Two containers hold 100 more sessions in each dump. With its token, one takes 200 bytes."""
    heap = Heap(0x7F4200000000)
    first, second = heap.array([]), heap.array([])
    tenants = heap.hash({f'{SECRET} → "]': first, "other": heap.array([])})
    heap.module("Store", heap.instance("Registry", tenants, heap.instance("Audit", second)))
    steady = {"file": "/gems/rack-3.0.0/lib/rack.rb", "line": 1, "generation": 0}
    heap.module("Routes", heap.array([heap.instance("Route", memsize=900, **steady) for _ in range(200)]))
    for number in range(100 * step):
        site = {"file": FILE, "line": 9, "method": HOSTILE, "generation": 1 + number // 100}
        token = heap.string(f"{SECRET}-{number}{HOSTILE}", memsize=80)
        session = heap.instance(SESSION, token, memsize=120, **site)
        for holder in (first, second):
            heap.refer(holder, session)
            heap.records[holder]["length"] += 1
    return heap.write(path)


@pytest.fixture(scope="module")
def dumps(graph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    return [graph.dump(sessions(folder / f"report-{step}.json", step)) for step in (1, 2, 3)]


@pytest.fixture(scope="module")
def result(dumps):
    return report(*dumps)


@pytest.fixture(scope="module")
def file(cli, dumps, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    cli("report", *(dump.name for dump in reversed(dumps)), "-o", path)
    return path


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def page(browser, file):
    with opened(browser, file) as shown:
        yield shown


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def test_a_step_of_the_allocation_tracers_table_is_no_growth_of_the_heap(cli, examples):
    leaks = cli.json("leaks", *examples)
    assert [round((b - a) / 100_000) for a, b in pairwise(leaks["heap_bytes"])] == [2, 2]
    assert [round((b - a) / 100_000) for a, b in pairwise(leaks["heap_used_bytes"])] == [2, 2]
    shown = [size(each) for each in leaks["heap_used_bytes"]]
    assert f"{' → '.join(shown)} in use" in cli("leaks", *examples).stdout
    assert f"| {shown[-1]} |" in cli("report", *examples, "--format", "markdown").stdout
    assert "(allocation tracer)" not in cli("flamegraph", examples[2], "--since", examples[1]).stdout


def test_it_leads_with_the_verdict_and_shows_the_evidence(page):
    assert texts(page, "h1") == ["This process leaks"]
    assert "out of order" in texts(page, ".warning")[0]
    assert texts(page, ".suspect .history .value") == ["100", "200", "300"]
    assert texts(page, ".suspect .fix") == ["60.0 KB in 600 objects, by emptying both holders."]
    assert texts(page, ".retention > .step:not(.kept)") == ["Store", "Registry"]
    assert texts(page, ".branch .step:not(.holder)") == [f'Hash["{SECRET} → \\"]"]', "Audit"]
    assert len(texts(page, ".holder")) == 2
    assert "may hold string values" in texts(page, "#privacy")[0]


def test_the_cypher_runs_as_copied(graph, page):
    rows = graph.cypher(page.locator(".cypher").text_content())
    assert rows[0]["counts"] == [100, 200, 300]


def test_text_from_the_dump_stays_text(page):
    assert texts(page, ".suspect h3 code") == [safe(SESSION)]
    assert texts(page, ".suspect .first code") == [safe(FILE) + ":9"]
    assert texts(page, "#growth .frames .marked text") == [safe(SESSION)]
    assert (page.locator("img").count(), page.locator("script:not(#heaps)").count()) == (0, 1)


def test_tables_sort_by_value(page):
    def first(column):
        return page.locator(f"#classes tbody tr:first-child td:nth-child({column})").text_content()

    assert (first(1), first(3), first(2)) == (safe(SESSION), "+200", "+24.0 KB")
    size = page.locator("#classes").get_by_role("button", name=re.compile("^Size"))
    size.click()
    assert (first(1), first(4)) == ("Route", "180 KB")
    size.click()
    assert first(4) == "40 B"
    page.locator("#classes").get_by_role("button", name="Class").click()
    assert first(1) == "Array"
    assert texts(page, "#gems tbody td:first-child") == ["(application)", "rack"]
    assert texts(page, "#sites tbody td:nth-child(2)") == ["+24.0 KB", "–"]


def test_each_flamegraph_zooms_and_searches_by_itself(page):
    routes = page.locator("#retained .frames > svg", has_text="Route: ").locator("rect")
    page.locator("#retained input").fill("route")
    assert texts(page, "#retained .match text") == ["Routes (module)", "Route", "Route (class)"]
    assert not page.locator("#growth .match").count()
    before = routes.bounding_box()["width"]
    routes.click()
    assert routes.bounding_box()["width"] == pytest.approx(1120, abs=3) and before < 900
    assert not page.locator("#growth .outside").count()


def test_generations_after_the_first_dump_stand_out(page):
    titles = page.locator(".plot .new").evaluate_all("bars => bars.map(bar => bar.title)")
    assert titles == ["GC 2: 100 objects", "GC 3: 100 objects"]


def test_the_cypher_can_be_copied(browser, file):
    with opened(browser, file, permissions=["clipboard-read", "clipboard-write"]) as page:
        page.locator("summary").click()
        page.locator(".suspect .copy").last.click()
        page.get_by_text("Copied").wait_for()
        assert page.evaluate("navigator.clipboard.readText()") == page.locator(".cypher").text_content()


def test_the_tracers_table_is_no_part_of_the_reports_growth(graph, examples):
    found = graph.report(*examples[1:])
    drawn = graph.dump(examples[2]).flamegraph(since=examples[1])
    assert found.growth.total == drawn.total
    assert "(allocation tracer)" not in repr((found.growth, found.classes))
    used = found.leaks.heap_used_bytes
    assert f"in use changed by +{size(used[1] - used[0])}" in as_html(found)


def test_what_vanished_is_listed_and_what_is_new_is_counted(graph, tmp_path):
    """All objects are of one generation, as when no GC runs between two dumps."""
    files = []
    for name, counts in (("before", {"Fixed": 200, "Kept": 100}), ("after", {"Kept": 500})):
        heap = Heap(0x7F4400000000)
        for class_name, count in counts.items():
            site = {"file": f"{class_name}.rb", "line": 1, "generation": 7}
            heap.module(
                f"{class_name}s", heap.array([heap.instance(class_name, **site) for _ in range(count)])
            )
        files.append(heap.write(tmp_path / f"vanishing-{len(files)}-{name}.json"))
    found = graph.report(*files)
    for rows in (found.classes, found.sites):
        assert [rows[-1][key] for key in ("class", "objects", "growth_objects")] == ["Fixed", 0, -200]
    assert "| `Fixed` | 0 | 0 B | -8.0 KB |" in as_markdown(found)
    assert found.generations[0]["new_objects"] == 200


def test_objects_that_replace_untraced_ones_are_no_growth_of_their_site_or_gem(graph, tmp_path):
    files = []
    for step in (1, 2):
        heap = Heap(0x7F4500000000)
        cached = {"file": "/gems/lru-1.0.0/lib/lru.rb", "line": 3, "generation": 1}
        traced = [heap.instance("Page", memsize=400, **cached) for _ in range(200 * step)]
        untraced = [heap.instance("Page", memsize=400) for _ in range(200 * (2 - step))]
        heap.module("Cache", heap.array(traced + untraced))
        kept = [heap.instance("Login", file="app.rb", line=7, generation=1) for _ in range(100 * step)]
        heap.module("Logins", heap.array(kept))
        files.append(heap.write(tmp_path / f"replacing-{step}.json"))
    found = graph.report(*files)
    assert [(row["class"], row["growth_bytes"], row["estimate"]) for row in found.sites] == [
        ("Login", 4000, False),
        ("Page", 0, True),
    ]
    assert {row["gem"]: row["growth_bytes"] for row in found.gems} == {"(application)": 4000, "lru": 0}


def test_every_process_is_shown_with_its_suspects(graph, browser, dumps, tmp_path):
    leaking = series(tmp_path, [100, 200, 300], names=["log-1", "log-2", "log-3"])
    healthy = series(tmp_path, [100, 100, 100], names=["flat-1", "flat-2", "flat-3"])
    found = graph.report(*dumps, *leaking, *healthy)
    assert [each.leaks.verdict for each in found.leaks.processes] == ["leak", "leak", "none"]
    (tmp_path / "all.html").write_text(as_html(found))
    with opened(browser, tmp_path / "all.html") as shown:
        assert texts(shown, "h1") == ["2 of 3 processes leak"]
        assert set(texts(shown, ".suspect h3 code")) == {safe(SESSION), "Entry"}
        assert texts(shown, ".process > h3")[-1] == "Process: no leak (high confidence)"
    assert all(words in as_markdown(found) for words in ("`Entry`", safe(SESSION), "flat-1, flat-2, flat-3"))


def test_a_process_that_gave_no_dump_has_the_verdict_of_the_terminal(graph, tmp_path):
    folder = tmp_path / "hunt" / "4242"
    recorder = Recorder(folder, 4242, "ruby app.rb", "hunt", Clock())
    recorder.begin()
    recorder.add("reading", work=10, rss_bytes=5000)
    recorder.add("end", ending="killed")
    found, leaks = graph.report(folder.parent), graph.leaks(folder.parent)
    assert (found.leaks, leaks.ending) == (leaks, "killed")
    for text in (as_html(found), as_markdown(found)):
        assert "Process 4242" in text and leaks.reason[:30] in text


def test_what_is_only_large_is_offered_no_fix(result):
    large = replace(result.leaks.suspects[0], trend="large")
    alone = replace(result, leaks=replace(result.leaks, suspects=[large]))
    assert "by emptying" not in as_html(alone) + as_markdown(alone)


def test_it_fits_a_narrow_dark_screen(browser, file):
    with opened(browser, file, width=360, color_scheme="dark") as narrow:
        assert narrow.evaluate("document.documentElement.scrollWidth") == 360
        narrow.locator("#classes").evaluate("table => table.parentElement.scrollLeft = 1000")
        assert narrow.locator("#classes td").first.bounding_box()["x"] >= 0
        assert narrow.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 29)"


def test_markdown_keeps_text_from_the_dump_in_code(result):
    parser = MarkdownIt("commonmark").enable("table")
    warned = replace(result, leaks=replace(result.leaks, warnings=[HOSTILE]))
    blocks = parser.parse(as_markdown(warned))
    inline = [token for block in blocks for token in block.children or []]
    spans = [token.content for token in inline if token.type == "code_inline"]
    assert spans.count(safe(SESSION)) == 4  # the heading, its site, and a row in two tables
    assert spans.count(safe(FILE) + ":9") == 2
    assert not any(
        "alert" in token.content for token in [*inline, *blocks] if token.type.startswith(("text", "html"))
    )
    assert [block.content for block in blocks if block.type == "fence"] == [
        result.leaks.suspects[0].cypher + "\n"
    ]
    assert "**It frees:** 60.0 KB in 600 objects" in as_markdown(result)


@pytest.mark.parametrize("form", ["html", "markdown", "json"])
def test_redact_keeps_values_out_although_the_dumps_were_loaded_with_them(cli, dumps, form):
    arguments = ["report", *(dump.name for dump in dumps), "--format", form]
    plain = cli(*arguments).stdout
    assert f"{SECRET} " in plain and f"{SECRET}-" in plain  # the key, and a sample
    redacted = cli(*arguments, "--redact").stdout
    assert SECRET not in redacted
    assert '"holds_values": false' in redacted or "holds no string values" in redacted


def test_redact_hides_a_long_number_that_is_a_key(result):
    suspect = result.leaks.suspects[0]
    holder = replace(suspect.holders[0], path="Billing::CARDS[4111111111111111][3]")
    redacted = without_values(replace(result.leaks, suspects=[replace(suspect, holders=[holder])]))
    assert redacted.suspects[0].holders[0].path == "Billing::CARDS[…][3]"


def test_one_dump_has_no_growth_and_no_verdict(dumps):
    alone = report(dumps[-1])
    assert 'id="growth"' not in as_html(alone)
    assert "One dump cannot show a leak" in as_html(alone)
    assert "### Classes with the most memory" in as_markdown(alone)


def test_dumps_without_tracing_or_growth(graph, tmp_path):
    heap = Heap(0x7F4300000000)
    heap.module("Idle", heap.string("waiting"))
    first = graph.dump(heap.write(tmp_path / "report-idle-1.json"))
    heap.string("garbage")
    idle = report(first, graph.dump(heap.write(tmp_path / "report-idle-2.json")))
    assert all(
        words in as_html(idle) for words in ("No leak in the Ruby heap", "No path grew", "heapgraph run")
    )
    assert as_markdown(idle).startswith("## No leak in the Ruby heap")


def test_a_holder_that_cannot_be_emptied_is_explained_and_gets_an_estimate(result):
    suspect = result.leaks.suspects[0]
    holder = replace(suspect.holders[0], address=None, kind="finalizer", path="(finalizers)")
    held = replace(suspect, holders=[holder], holder_count=1, freed_objects=None, freed_bytes=None)
    page = as_html(replace(result, leaks=replace(result.leaks, suspects=[held])))
    assert "ObjectSpace.define_finalizer" in page and "about the 60.0 KB that they own (an estimate)" in page


def test_uneven_growth_is_not_passed_off_as_the_same_each_time(result):
    suspect = result.leaks.suspects[0]
    assert growth_words(suspect).endswith("+20.0 KB each time")
    uneven = replace(suspect, bytes=[1000, 2000, 9000])
    assert growth_words(uneven).endswith("+4.0 KB on average (1.0 KB → 2.0 KB → 9.0 KB)")


def test_a_folded_repeat_is_one_step_of_the_picture(result):
    suspect = result.leaks.suspects[0]
    holder = replace(suspect.holders[0], path="(VM) → (Node → Link) ×4 → Array")
    picture = pictures.retention(replace(suspect, holders=[holder], holder_count=3))
    assert (picture.trunk, picture.branches[0].steps) == (["(VM)", "(Node → Link) ×4"], ["Array"])
