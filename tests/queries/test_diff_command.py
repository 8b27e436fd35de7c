import pytest

from heapgraph import DumpError
from heapgraph.queries.checks import check_identity
from support.heaps import Heap


def test_growth_by_class_site_and_path(cli, examples):
    by_class = {row["class"]: row for row in cli.json("diff", *examples)}
    assert by_class["Cart"]["counts"] == [500, 1000, 1500]
    by_site = cli.json("diff", *examples[:2], "--by", "site")
    assert [row["site"] for row in by_site if row["class"] == "Cart"] == ["shop.rb:23"]
    text = cli("diff", *examples, "--by", "path", "--limit", 3).stdout
    assert "500 → 1,000 → 1,500" in text
    assert "Checkout → Hash → Cart → String" in text
    assert "There are more rows" in text


def test_three_dumps_by_object_give_what_the_second_gained_and_the_third_kept(cli, examples):
    rows = cli.json("diff", *examples, "--by", "object", "--class", "Cart", "--limit", 5000)
    assert len(rows) == 500
    assert {(row["site"], row["estimate"]) for row in rows} == {("shop.rb:23", False)}
    assert "estimate" not in cli("diff", *examples, "--by", "object").stdout


def test_dumps_are_put_in_order(cli, examples):
    assert cli.json("diff", examples[1], examples[0]) == cli.json("diff", *examples[:2])
    assert "out of order" in cli("diff", examples[1], examples[0]).stderr


def test_text_shows_a_folded_figure_as_unknown_and_keeps_names_inert(cli, tmp_path):
    heap, files = Heap(base=0x7A4000000000), []
    for number, count in enumerate((1, 100), 1):
        heap.module("AccumulationPoint", *(heap.instance("[red]Item\x1b[2J") for _ in range(count)))
        files.append(heap.write(tmp_path / f"library-pile-{number}.json"))
    text = cli("diff", *files, "--by", "path").stdout
    assert "~+4.0 KB" in text
    assert "? → 4.0 KB" in text
    assert "under the threshold of 2.0 KB" in text
    assert "[red]Item\\x1b[2J" in text
    assert "has no allocation sites" in cli("diff", *files, "--by", "site", status=1).stderr


def test_wrong_arguments_are_refused(cli, examples):
    assert "two or more dumps, not 1" in cli("diff", examples[0], status=2).stderr
    assert "two or three" in cli("diff", *examples, examples[0], "--by", "object", status=2).stderr
    assert "same content" in cli("diff", examples[0], examples[0], status=2).stderr
    assert "--by object" in cli("diff", *examples, "--class", "Cart", status=2).stderr


def test_addresses_that_change_in_every_dump_are_not_compared(graph, examples):
    info = graph.dump(examples[0]).info
    dumps = [info.replace(name=name, runtime="jruby", stable_addresses=False) for name in "ab"]
    with pytest.raises(DumpError, match="an address does not identify an object"):
        check_identity(dumps)
