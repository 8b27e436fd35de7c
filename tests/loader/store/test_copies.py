"""Answers about a copy of a loaded dump speak of the copy."""

import shlex
import shutil

import pytest

from support.series import series


@pytest.fixture(scope="module")
def copies(graph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("handed")
    originals = series(
        tmp_path_factory.mktemp("first"), [100, 200, 300], [f"original-{n}" for n in (1, 2, 3)]
    )
    for file in originals:
        graph.dump(file)
    return [shutil.copy(file, folder / f"twin-{number}.json") for number, file in enumerate(originals, 1)]


@pytest.mark.parametrize(
    ("command", "dumps", "status"),
    [
        ("leaks", 3, 0),
        ("diff", 3, 0),
        ("diff --by object", 2, 0),
        ("report --format markdown", 3, 0),
        ("summary", 1, 0),
        ("why Entry --format json", 1, 0),
        ("flamegraph --format json", 1, 0),
        ("top --format dot", 1, 0),
        ("query site-growth", 3, 1),
        ("query instances -p class=Misspelt", 1, 1),
        ("top --by site", 1, 1),
        ("memory", 3, 1),
    ],
)
def test_no_answer_names_the_earlier_load(cli, copies, command, dumps, status):
    ran = cli(*command.split(), *copies[-dumps:], status=status)
    # Cypher knows a dump by its first name only.
    answer = ran.stdout.partition("```cypher")[0] if status == 0 else ran.stderr.partition("error")[2]
    assert "twin-" in answer
    assert "original" not in answer


def test_the_next_command_and_the_cypher_run(cli, graph, copies):
    (suspect,) = cli.json("leaks", *copies)["suspects"]
    assert cli.json(*shlex.split(suspect["next"])[1:])["dump"] == "twin-3"
    assert cli.json("why", "Entry")["dump"] == "twin-3"
    assert graph.cypher(suspect["cypher"])[0]["counts"] == [100, 200, 300]


def test_a_name_that_means_another_dump_is_not_used(cli, copies, tmp_path):
    cli("summary", copies[0])
    (tmp_path / "other").mkdir()
    answer = cli.json("summary", shutil.copy(copies[1], tmp_path / "other" / "twin-1.json"))
    assert answer["name"] == "other-twin-1"
    assert cli.json("summary", "twin-1")["objects"] == answer["objects"] - 100


def test_a_copy_beside_its_original_is_refused_under_both_names(cli, copies):
    assert "original-1 and twin-1 have the same" in cli("diff", "original-1", copies[0], status=2).stderr


def test_members_of_an_archive(cli, copies, tmp_path):
    (tmp_path / "packed").mkdir()
    for number, file in enumerate(copies, 1):
        shutil.copy(file, tmp_path / "packed" / f"member-{number}.json")
    archive = shutil.make_archive(tmp_path / "incident", "zip", tmp_path / "packed")
    for _ in range(2):
        answer = cli.json("leaks", archive)
        assert answer["dumps"] == ["member-1", "member-2", "member-3"]
    assert cli.json(*shlex.split(answer["suspects"][0]["next"])[1:])["dump"] == "member-3"

    (tmp_path / "packed" / "member-3.json").write_bytes(copies[2].read_bytes()[:-30])
    shutil.make_archive(tmp_path / "incident", "zip", tmp_path / "packed")
    assert f"{archive}/member-3.json stops" in cli("leaks", archive, status=1).stderr


def test_a_second_name_is_listed_warned_of_in_cypher_and_dropped_with_the_first(cli, tmp_path):
    (first,) = series(tmp_path, [77], ["elder"])
    cli("summary", first)
    cli("summary", shutil.copy(first, tmp_path / "younger.json"))
    assert "younger" in cli("dumps").stdout
    ran = cli("cypher", "MATCH (c:Class {dump: 'younger'}) RETURN count(c)")
    assert "knows the dump younger only as elder" in ran.stderr
    assert "also called elder" in cli("drop", "younger").stdout


def test_both_names_can_be_dropped_at_once(cli, tmp_path):
    (first,) = series(tmp_path, [78], ["one-name"])
    cli("summary", first)
    cli("summary", shutil.copy(first, tmp_path / "other-name.json"))
    assert cli("drop", "one-name", "other-name").stdout == "Dropped one-name, other-name.\n"


def test_a_misspelt_class_is_refused_before_the_objects_are_written(cli, graph, tmp_path):
    (file,) = series(tmp_path, [79], ["unwritten"])
    cli("query", "instances", file, "-p", "class=Misspelt", status=1)
    assert graph.dump("unwritten").info.levels == ["outline"]
