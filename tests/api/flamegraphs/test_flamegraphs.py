import json
import re
import subprocess
import tarfile
from xml.etree import ElementTree

import jsonschema
import pytest

from heapgraph.api.flamegraphs import Flamegraph, Frame, flamegraph
from heapgraph.cli.render.flamegraph.places import place_of
from heapgraph.cli.render.flamegraph.pprof import as_pprof
from heapgraph.cli.render.flamegraph.stacks import as_folded
from heapgraph.cli.render.flamegraph.svg import as_svg
from heapgraph.cli.render.words import safe
from support import outside
from support.heaps import Heap
from support.pages import HOSTILE, chromium, opened

SVG = "{http://www.w3.org/2000/svg}"
ORDER_SITE = {"file": "app/orders.rb", "line": 7, "method": "place"}


def shop(path, orders, notes, drafts, garbage, generation=None):
    """An order takes 100 bytes and its line 60. A path is folded while it uses under 2,048."""
    heap = Heap(0x7F4100000000)

    def traced(**site):
        return {**site, "generation": generation} if generation else {}

    def several(count, class_name, **site):
        return [heap.instance(class_name, memsize=100, **traced(**site)) for _ in range(count)]

    held = several(orders, "Order", **ORDER_SITE)
    for order in held:
        heap.refer(order, heap.instance("Line", memsize=60, **traced(**ORDER_SITE)))
    heap.module("Orders", heap.array(held))
    heap.module("Notes", heap.array(several(notes, "Note", file="app/notes.rb", line=3)))
    heap.module("Drafts", heap.array(several(drafts, "Draft", file="app/drafts.rb", line=3)))
    heap.module("Odd", heap.instance(HOSTILE, memsize=5000, **traced(file=HOSTILE, line=1, method=HOSTILE)))
    heap.named("Garbage")
    several(garbage, "Garbage", file="app/garbage.rb", line=1)
    return heap.write(path)


@pytest.fixture(scope="module")
def earlier(graph, tmp_path_factory):
    return graph.dump(shop(tmp_path_factory.mktemp("flame") / "flame-earlier.json", 100, 10, 50, 0))


@pytest.fixture(scope="module")
def later(graph, tmp_path_factory):
    return graph.dump(shop(tmp_path_factory.mktemp("flame") / "flame-later.json", 300, 40, 5, 90, 4))


def weights(result):
    return {";".join(frame.stack): frame.weight(result.unit) for frame in result.frames}


@pytest.mark.parametrize(
    ("unit", "fact", "order"), [("bytes", "reachable_bytes", 100), ("count", "reachable_objects", 1)]
)
def test_retained_is_the_dominator_tree_of_the_reachable_heap(later, unit, fact, order):
    result = flamegraph(later, unit=unit)
    assert result.total == getattr(later.info, fact)
    [orders] = [frame for frame in result.frames if frame.stack[-3:] == ["module Orders", "Array", "Order"]]
    assert orders.weight(unit) == 300 * order
    assert not any("Garbage" in frame.stack for frame in result.frames)


def test_allocated_has_exact_bytes_for_each_class_of_a_site(cli, later):
    result = cli.json("flamegraph", later.name, "--of", "allocated")
    site = {"site": "app/orders.rb:7", "method_id": "place", "count": 300}
    assert result["frames"][:2] == [
        {**site, "class": "Order", "bytes": 30_000, "stack": ["app/orders.rb:7", "place", "Order"]},
        {**site, "class": "Line", "bytes": 18_000, "stack": ["app/orders.rb:7", "place", "Line"]},
    ]
    assert result["frames"][2]["stack"] == ["app/garbage.rb:1", "Garbage"]
    assert result["total"] == 48_000 + 5000 + 100 * (40 + 5 + 90)
    assert result["total"] + result["untraced"] == later.info.bytes


def test_growth_subtracts_what_a_folded_path_had(earlier, later):
    result = flamegraph(later, since=earlier)
    assert weights(result) == {
        "Orders;Array;Order": 200 * 100,
        "Orders;Array;Order;Line": 200 * 60,
        "Notes;Array;Note": 30 * 100,
        "Orders;Array": 200 * 8,
        "Notes;Array": 30 * 8,
    }
    assert not any(frame.estimated for frame in result.frames)


def test_growth_reports_shrinkage_into_a_fold_exactly(cli, earlier, later):
    result = cli.json("flamegraph", later.name, "--since", earlier.name)
    assert result["shrinkage"] == 45 * 108
    assert result["total"] - result["shrinkage"] == later.info.reachable_bytes - earlier.info.reachable_bytes
    assert "Other paths shrank by 4.9 KB" in cli("flamegraph", later.name, "--since", earlier.name).stderr


def test_growth_by_count(earlier, later):
    result = flamegraph(later, since=earlier, unit="count")
    assert weights(result) == {
        "Orders;Array;Order": 200,
        "Orders;Array;Order;Line": 200,
        "Notes;Array;Note": 30,
    }
    assert result.shrinkage == 45


def test_growth_is_an_estimate_where_the_folded_paths_are_too_many_to_list(
    graph, later, tmp_path, monkeypatch
):
    monkeypatch.setattr("heapgraph.loader.outline.owner_paths._MAX_FOLDED_KEYS", 0)
    unlisted = graph.dump(shop(tmp_path / "flame-unlisted.json", 101, 10, 50, 0))
    result = flamegraph(later, since=unlisted)
    frames = {frame.stack[-1]: frame for frame in result.frames}
    assert frames["Note"].estimated and 4000 - 2048 <= frames["Note"].bytes <= 3000
    assert not frames["Order"].estimated
    assert result.total - result.shrinkage == later.info.reachable_bytes - unlisted.info.reachable_bytes


@pytest.mark.parametrize("unit", ["bytes", "count"])
@pytest.mark.parametrize("of", ["retained", "allocated", "growth"])
def test_the_weights_sum_to_the_total_in_the_format_that_the_extension_implies(
    cli, earlier, later, tmp_path, of, unit
):
    arguments = [
        "flamegraph",
        later.name,
        "--of",
        of,
        "--unit",
        unit,
        *["--since", earlier.name] * (of == "growth"),
    ]
    texts = {}
    for extension in ("json", "folded", "speedscope.json", "svg"):
        cli(*arguments, "-o", tmp_path / f"x.{extension}")
        texts[extension] = (tmp_path / f"x.{extension}").read_text("utf-8")
    result = json.loads(texts["json"])
    expected = [(frame["stack"], frame[unit]) for frame in result["frames"]]
    assert (result["dump"], result["unit"]) == (later.name, unit)
    assert sum(weight for _, weight in expected) == result["total"] > 0

    folded = [line.rpartition(" ") for line in texts["folded"].splitlines()]
    assert [(stack.count(";") + 1, int(weight)) for stack, _, weight in folded] == [
        (len(stack), weight) for stack, weight in expected
    ]
    speedscope = json.loads(texts["speedscope.json"])
    [profile], names = speedscope["profiles"], speedscope["shared"]["frames"]
    stacks = [[names[at]["name"] for at in sample] for sample in profile["samples"]]
    assert list(zip(stacks, profile["weights"], strict=True)) == expected
    assert (profile["endValue"], profile["unit"]) == (result["total"], {"count": "none"}.get(unit, unit))
    top_row = ElementTree.fromstring(texts["svg"]).findall(f"{SVG}svg/{SVG}svg[@y='22']")
    assert sum(int(box.get("data-weight")) for box in top_row) == result["total"]


def test_mistakes_name_the_way_out(cli, earlier, later):
    assert "--since" in cli("flamegraph", later.name, "--of", "growth", status=2).stderr
    assert "--of growth" in cli("flamegraph", later.name, "--of", "retained", "--since", "x", status=2).stderr
    assert (
        "trace_object_allocations_start"
        in cli("flamegraph", earlier.name, "--of", "allocated", status=1).stderr
    )


def test_a_folded_name_cannot_pass_for_a_weight_or_a_comment():
    frames = [Frame(["# a;b\nc", "Row 12"], 1, 7), Frame([""], 1, 3)]
    folded = as_folded(Flamegraph("odd", "retained", "bytes", 10, frames))
    assert folded == "#\\x20a\\x3bb\\nc;Row\\x2012 7\n(unnamed) 3\n"


def test_a_large_picture_stays_small_and_keeps_its_total():
    frames = [Frame([f"class Gem::Model{number}", "String"], 1, 10) for number in range(20_000)]
    picture = as_svg(Flamegraph("large", "retained", "bytes", 200_000, frames))
    assert len(picture) < 1_000_000
    assert "Gem::*: 200 KB, 100.0%" in picture and "37,501 smallest frames" in picture


def test_an_empty_picture_says_so():
    assert "No path grew." in as_svg(Flamegraph("2", "growth", "bytes", 0, [], since="1"))


def test_the_picture_zooms_searches_and_keeps_names_as_text(cli, later, tmp_path):
    cli("flamegraph", later.name, "--of", "allocated", "-o", tmp_path / "x.svg")
    with chromium() as browser, opened(browser, tmp_path / "x.svg") as page:

        def frame(name):
            return page.locator(".frames > svg").filter(has_text=re.compile(f"^{re.escape(name)}: ")).last

        def width(name):
            return frame(name).locator("rect").evaluate("rect => rect.getBBox().width")

        assert page.locator(".frames text").all_text_contents().count(safe(HOSTILE)) == 2
        assert width("Order") == pytest.approx(1200 * 30_000 / 66_500, abs=1)
        frame("Line").locator("rect").hover()
        assert page.locator(".details").text_content() == "Line: 18.0 KB, 27.1% of the 66.5 KB with a site"
        frame("place").locator("rect").click()
        assert width("Order") == pytest.approx(1200 * 30 / 48, abs=1)
        assert not frame("Garbage").is_visible()
        page.get_by_text("Reset zoom").click()
        assert frame("Garbage").is_visible()
        page.locator("input").press_sequentially("ORDER")
        assert page.locator(".match text").all_text_contents() == ["orders.rb:7 in app", "Order"]
        assert page.locator("output").text_content() == "72.2% of 66.5 KB matched"
        for wanted, count in (("app/orders.rb ", 1), ("orders.rb → place → Line", 1), ("Nothing → Here", 0)):
            page.locator("input").fill(wanted)
            assert page.locator(".match").count() == count


def test_small_frames_are_reached_by_search_and_by_keyboard_also_on_a_phone(tmp_path):
    frames = [Frame(["Wide", f"Part{number}"], 1, 10_000 - number) for number in range(2600)]
    (tmp_path / "x.svg").write_text(
        as_svg(Flamegraph("1", "retained", "bytes", sum(f.bytes for f in frames), frames))
    )
    with chromium() as browser, opened(browser, tmp_path / "x.svg", width=360, is_mobile=True) as page:
        details = page.locator(".details")
        assert page.evaluate("innerWidth") == 360
        page.locator("input").fill("part2599")
        assert page.locator(".match text").all_text_contents() == ["Wide"]
        page.locator("input").fill("part2000")
        page.locator("input").press("Enter")
        assert page.locator(".match rect").evaluate("rect => rect.getBBox().width") == 360
        page.locator(".frames rect").first.hover()
        assert details.text_content().startswith("Part2000: 8.0 KB")
        for key, name in (("ArrowRight", "Part2001"), ("ArrowUp", "Wide"), ("ArrowDown", "Part0")):
            page.locator(".frames").press(key)
            assert details.text_content().startswith(f"{name}: ")


GEM_FRAME = "/usr/local/bundle/ruby/3.3.0/gems/activerecord-7.1.3/lib/active_record/relation.rb:12:in load"


def test_search_takes_what_the_answers_print(cli, graph, tmp_path, monkeypatch):
    monkeypatch.setattr("heapgraph.loader.outline.dominator_groups._MAX_GROUPS", 12)
    heap = Heap(0x7F4180000000)
    carts = {f"a → {n}": heap.instance("Shop::Cart", heap.array([], memsize=500)) for n in range(100)}
    heap.module("Shop::Checkout", heap.hash(carts), heap.instance("Shop::Coupon"))
    heap.module("Other", heap.hash({"big": heap.array([], memsize=90_000)}))
    file = heap.write(tmp_path / "flame-search.json")
    cli("flamegraph", file, "-o", tmp_path / "x.svg")
    printed = graph.dump(file).why("Shop::Cart").paths[0].text
    assert '["a → ' in printed
    searches = {
        printed: ["Shop::Cart: 54.0 KB"],
        "Shop::Checkout::CARTS → Hash of 100  0x7f31c8112e78": ["Hash: 61.0 KB"],
        'Shop::Checkout::CARTS["a"] → Shop::Cart @items → Array, 100 of them': ["Array: 50.0 KB"],
        "Shop::Checkout::CARTS": ["Shop::Checkout (module): 61.1 KB"],
        "Shop::Coupon": ["(other): 80 B", "(other): 40 B"],  # the class, and its instance
        "Absent @cache → Hash → Array": [],
    }
    with chromium() as browser, opened(browser, tmp_path / "x.svg") as page:
        for typed, expected in searches.items():
            page.locator("input").fill(typed)
            titles = page.locator(".match title").all_text_contents()
            assert [title.partition(",")[0] for title in titles] == expected, typed


def test_on_a_phone_a_frame_shows_file_and_gem_and_enter_scrolls_to_it(tmp_path):
    stack = [*(f"/srv/shop/releases/7/app/models/order.rb:{line}:in step" for line in range(80)), GEM_FRAME]
    (tmp_path / "x.svg").write_text(as_svg(Flamegraph("1", "peak", "bytes", 9, [Frame(stack, 0, 9)])))
    with chromium() as browser, opened(browser, tmp_path / "x.svg", width=360) as page:
        assert page.locator(".frames text").nth(1).text_content() == "order.rb:0 in app/models · step"
        page.locator("input").fill("activerecord-7.1.3/lib/active_record/relation.rb:12")
        label = page.locator(".match text")
        assert label.text_content() == "relation.rb:12 in activerecord · load"
        assert label.bounding_box()["y"] > 900
        page.locator("input").press("Enter")
        box = label.bounding_box()
        assert 0 < box["y"] < 900 and box["x"] + box["width"] < 360


def pprof(file, *flags):
    command = [outside.program("go"), "tool", "pprof", *flags, file]
    return subprocess.run(command, check=True, capture_output=True, text=True)


def pprof_stacks(file, unit):
    """As `-traces` prints them: the weight and the innermost frame on one line, and each caller on another."""
    ran = pprof(file, "-traces", f"-unit={'B' if unit == 'bytes' else unit}")
    assert ran.stderr == ""
    traces = [each.strip().split(maxsplit=1) for each in re.split(r"(?m)^-+\+-+$", ran.stdout)[1:-1]]
    return sorted(
        ([name.strip() for name in names.splitlines()][::-1], int(weight.rstrip("B")))
        for weight, names in traces
    )


@pytest.mark.extended
@pytest.mark.parametrize("unit", ["bytes", "count"])
@pytest.mark.parametrize("of", ["retained", "allocated", "growth"])
def test_pprof_reads_the_same_stacks_and_weights(cli, earlier, later, tmp_path, of, unit):
    since = ["--since", earlier.name] if of == "growth" else []
    arguments = ["flamegraph", later.name, "--of", of, "--unit", unit, *since]
    cli(*arguments, "-o", tmp_path / "x.pb.gz")
    expected = [
        ([safe(place.caption if (place := place_of(name)) else name) for name in frame["stack"]], frame[unit])
        for frame in cli.json(*arguments)["frames"]
    ]
    assert pprof_stacks(tmp_path / "x.pb.gz", unit) == sorted(expected)


@pytest.mark.extended
@pytest.mark.parametrize("of", ["stacks", "peak"])
def test_pprof_gets_the_file_and_line_of_a_stacks_frame(tmp_path, of):
    frames = [Frame(["Shop::Export#run", GEM_FRAME], 1, 2**40)]
    (tmp_path / "x.pprof").write_bytes(as_pprof(Flamegraph("1", of, "bytes", 2**40, frames)))
    assert pprof_stacks(tmp_path / "x.pprof", "bytes") == [
        (["Shop::Export#run", "relation.rb:12 in activerecord · load"], 2**40)
    ]
    top = pprof(tmp_path / "x.pprof", "-top", "-lines").stdout
    assert GEM_FRAME.removesuffix(":in load") in top and "Type: inuse_space" in top and "Estimated" in top


@pytest.mark.extended
def test_speedscope_files_are_valid_against_its_schema(cli, later, tmp_path):
    fetch = [outside.program("npm"), "pack", "--silent", "speedscope@1.25.0"]
    subprocess.run(fetch, cwd=tmp_path, check=True, capture_output=True)
    with tarfile.open(tmp_path / "speedscope-1.25.0.tgz") as package:
        schema = json.load(package.extractfile("package/dist/release/file-format-schema.json"))
    for unit in ("bytes", "count"):
        document = json.loads(cli("flamegraph", later.name, "--unit", unit, "--format", "speedscope").stdout)
        jsonschema.validate(document, schema)
    document["profiles"][0]["unit"] = "objects"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, schema)
