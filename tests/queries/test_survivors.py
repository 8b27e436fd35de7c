"""Object identity, checked against real Rubies whose objects carry serial numbers."""

import json
import subprocess
from pathlib import Path

import pytest

from heapgraph.api.leaks.observing import follow_growth, observe
from heapgraph.api.stored import look_up
from heapgraph.diagnosis.growth.detection import find_growth
from support import outside

TOKENS = {"class": "Token", "limit": 100_000}
FATES = ("new", "surviving", "freed")
RUBIES = [
    None,
    pytest.param("3.4", marks=[pytest.mark.extended, pytest.mark.exhaustive]),
    pytest.param("4.0", marks=pytest.mark.extended),
]


class Run:
    """Dumps 1 to 3 follow each other, 1 from a forked child; the heap was compacted before dump 4."""

    def __init__(self, graph, folder, mode, version):
        script = Path(__file__).with_name("survivors.rb")
        subprocess.run([outside.ruby(version), "--disable-gems", script, mode, folder], check=True)
        self._graph, self._folder, self.version = graph, folder, version

    def file(self, number):
        return self._folder / f"{number}.json"

    def ask(self, query, *numbers, **parameters):
        return self._graph.query(query, *map(self.file, numbers), **parameters)

    def tokens(self, number):
        """Each Token's address, by its serial number."""
        records = [json.loads(line) for line in self.file(number).read_text(errors="replace").splitlines()]
        (token,) = [each["address"] for each in records if each.get("name") == "Token"]
        values = {each["address"]: each["value"] for each in records if "value" in each}
        tokens = [each for each in records if each["type"] == "OBJECT" and each.get("class") == token]
        return {values[each["references"][0]]: each["address"] for each in tokens}

    def check_tables_against_cypher(self):
        for numbers in [(1, 2), (2, 3), (3, 4), (1, 2, 3), (2, 3, 4)]:
            dumps = [self._graph.dump(self.file(number)) for number in numbers]
            turnover = look_up("object-turnover", *dumps[-2:])
            assert turnover == self.ask("object-turnover", *numbers[-2:])
            query = "new-objects" if len(numbers) == 2 else "kept-objects"
            for narrowed in (TOKENS, {"limit": 700}):
                rows = look_up(query, *dumps, compacted=turnover[0]["compacted"], **narrowed)
                expected = self.ask(query, *numbers, **narrowed)
                assert (rows, rows.columns) == (expected, expected.columns)

    def check_leaks_against_the_truth(self):
        """What `leaks` says has survived. The tests of the queries hold them to the same truth."""
        for numbers in [(1, 2, 3), (2, 3, 4)]:
            dumps = [self._graph.dump(self.file(number)) for number in numbers]
            (growth,) = [each for each in find_growth(observe(dumps)) if each.entry.class_name == "Token"]
            (survival,) = follow_growth(dumps, [growth])[0].values()
            first, second, third = (self.tokens(number).keys() for number in numbers)
            assert survival.kept == [0, len(first & second), len(second & third)]
            assert survival.still_held[0] == len(first & third)


def addresses(rows):
    return {row["address"] for row in rows}


def only_in(tokens, others):
    return {address for serial, address in tokens.items() if serial not in others}


@pytest.fixture(scope="module", params=RUBIES)
def traced(request, graph, tmp_path_factory):
    return Run(graph, tmp_path_factory.mktemp("traced"), "traced", request.param)


@pytest.mark.parametrize("numbers", [(1, 2), (2, 3)], ids=["after a fork", "in the process"])
def test_with_tracing_every_object_is_told_right(traced, numbers):
    first, second = map(traced.tokens, numbers)
    new = only_in(second, first)
    assert len(new & set(first.values())) > 20, "no slot was reused, so addresses alone would do"
    for query, truth in [
        ("new-objects", new),
        ("surviving-objects", set(second.values()) - new),
        ("freed-objects", only_in(first, second)),
    ]:
        rows = traced.ask(query, *numbers, **TOKENS)
        assert addresses(rows) == truth, query
        assert {row["estimate"] for row in rows} == {False}


def test_kept_objects_were_born_in_the_first_interval(traced):
    first, second, third = map(traced.tokens, (1, 2, 3))
    rows = traced.ask("kept-objects", 1, 2, 3, **TOKENS)
    assert addresses(rows) == only_in(third, first) - only_in(third, second)
    assert {row["estimate"] for row in rows} == {False}


def test_the_counts_agree_with_the_lists(traced):
    (counts,) = traced.ask("object-turnover", 1, 2)
    assert not counts["compacted"]
    for fate in FATES:
        assert counts[fate] == len(traced.ask(f"{fate}-objects", 1, 2, limit=100_000))


def test_the_tables_give_the_rows_of_the_queries(traced):
    traced.check_tables_against_cypher()


def test_leaks_follows_the_same_objects_also_through_compaction(traced):
    traced.check_leaks_against_the_truth()


@pytest.mark.extended
def test_an_object_that_lost_its_site_is_still_the_same(graph, tmp_path):
    run = Run(graph, tmp_path, "sampled", None)
    second, third = run.tokens(2), run.tokens(3)
    rows = run.ask("new-objects", 2, 3, **TOKENS)
    assert addresses(rows) == only_in(third, second)
    assert {row["site"] is None for row in rows} == {True, False}
    assert addresses(run.ask("freed-objects", 2, 3, **TOKENS)) == only_in(second, third)
    (counts,) = run.ask("object-turnover", 2, 3)
    assert (counts["traced"], counts["compacted"], counts["estimate"]) == (False, False, True)
    run.check_tables_against_cypher()
    run.check_leaks_against_the_truth()


def test_compaction_is_noticed_and_every_answer_is_an_estimate(traced):
    second, third, fourth = map(traced.tokens, (2, 3, 4))
    assert any(fourth.get(serial, address) != address for serial, address in third.items())
    assert traced.ask("object-turnover", 3, 4)[0]["compacted"]
    new, surviving, freed = (traced.ask(f"{fate}-objects", 3, 4, **TOKENS) for fate in FATES)
    kept = traced.ask("kept-objects", 2, 3, 4, **TOKENS)
    for rows in (new, surviving, freed, kept):
        assert {row["estimate"] for row in rows} == {True}

    if traced.version:  # from Ruby 3.4 on, generations see through compaction
        assert addresses(new) == only_in(fourth, third)
        assert addresses(surviving) == set(fourth.values()) - addresses(new)
        assert addresses(kept) == only_in(fourth, second) - addresses(new)
        assert len(freed) == len(only_in(third, fourth))


def test_without_tracing_every_format_says_estimate(graph, cli, tmp_path):
    run = Run(graph, tmp_path, "untraced", None)
    arguments = ("diff", run.file(2), run.file(3), "--by", "object", "--class", "Token", "--limit", 100_000)
    rows = cli.json(*arguments)
    assert addresses(rows) == only_in(run.tokens(3), run.tokens(2))
    assert {row["estimate"] for row in rows} == {True}
    header, first, *_ = cli(*arguments, "--format", "csv").stdout.splitlines()
    assert (header.split(",")[-1], first.split(",")[-1]) == ("estimate", "true")
    text = cli(*arguments)
    assert "(an estimate)" in text.stdout
    assert "without allocation tracing" in text.stderr
    assert "compacted" not in text.stderr
    assert "seems to have been compacted" in cli("diff", run.file(3), run.file(4), "--by", "object").stderr
    graph.dump(run.file(3)).walk(since=run.file(2))
    assert [graph.dump(run.file(number)).info.levels for number in (2, 3, 4)] == [["outline"]] * 3
    run.check_tables_against_cypher()
    run.check_leaks_against_the_truth()


def test_the_command_says_why_compaction_makes_an_estimate(traced, cli):
    result = cli("diff", traced.file(3), traced.file(4), "--by", "object")
    assert "(an estimate)" in result.stdout
    assert ("as after compaction" if traced.version else "seems to have been compacted") in result.stderr
    assert cli.json("diff", traced.file(3), traced.file(4), "--by", "object") == traced.ask(
        "new-objects", 3, 4, limit=20
    )
