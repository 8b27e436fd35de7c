import csv
import io
import shlex

import pytest


@pytest.fixture(scope="module")
def suspect(cli, examples):
    (found,) = cli.json("leaks", *examples)["suspects"]
    return found


def test_json_has_the_verdict_and_its_evidence(cli, examples, suspect):
    assert cli.json("leaks", *examples)["verdict"] == "leak"
    assert (suspect["class"], suspect["path"]) == ("Cart", "Checkout → Hash → Cart")
    assert suspect["counts"] == [500, 1000, 1500]
    assert [(holder["kind"], holder["path"], holder["length"]) for holder in suspect["holders"]] == [
        ("container", "Checkout → Hash", 1500)
    ]
    assert suspect["sites"][0]["site"] == "shop.rb:23"
    assert suspect["freed_objects"] == 1500 * 4  # each key, and each cart with its list and its note
    assert suspect["samples"][0] == "visitor:1999"


def test_the_evidence_is_one_line_and_explain_gives_its_figures(cli, examples, suspect):
    evidence = suspect["evidence"]
    assert (evidence["steps"], evidence["first_held"], evidence["still_held"]) == ([500, 500], 500, 500)
    assert evidence["share"] > 0.9
    brief, whole = (cli("leaks", *examples, *flags).stdout for flags in ([], ["--explain"]))
    assert "all 500 of the first dump are still held; it grows at a steady rate" in brief
    assert "1,000 arrived and 0 were let go" in whole
    assert "arrived" not in brief


def test_the_cypher_and_the_next_command_run(cli, suspect):
    assert cli.json("cypher", suspect["cypher"])[0]["counts"] == [500, 1000, 1500]
    assert cli.json(*shlex.split(suspect["next"])[1:])["paths"][0]["count"] == 1500


def test_text_opens_with_the_verdict_and_then_the_leak(cli, examples):
    verdict, _, *lines = cli("leaks", *examples).stdout.splitlines()
    assert verdict.startswith("Verdict  leak (medium confidence).")
    assert lines[0].startswith("LEAK  +500 Cart per interval (500 → 1,000 → 1,500), +")
    assert "Checkout → Hash of 1,500" in lines[1]


def test_csv_has_a_row_for_each_suspect(cli, examples):
    (row,) = csv.DictReader(io.StringIO(cli("leaks", *examples, "--format", "csv").stdout))
    assert (row["verdict"], row["class"], row["counts"]) == ("leak", "Cart", "[500, 1000, 1500]")


def test_check_fails_on_a_leak_and_when_it_proved_nothing(cli, examples):
    cli("leaks", *examples, "--check", status=3)
    assert "proved nothing" in cli("leaks", *examples[:2], "--check", status=1).stderr


@pytest.mark.parametrize(("allowed", "status"), [("1MB", 0), ("50KB", 3), ("plenty", 2)])
def test_allowed_growth(cli, examples, allowed, status):
    cli("leaks", *examples, "--check", "--allow-growth", allowed, status=status)


def test_the_line_that_a_failing_check_prints_accepts_the_leak(cli, examples, tmp_path):
    accepted = tmp_path / "accepted.txt"
    accepted.write_text("0123456789abcdef  # another leak\n")
    line = cli("leaks", *examples, "--accept", accepted, status=3).stderr.splitlines()[-1]
    accepted.write_bytes(f"\ufeff# known leaks\r\n\r\n{line}\r\n".encode())
    cli("leaks", *examples, "--accept", accepted, status=0)
    accepted.write_text("Checkout → Hash\n")
    assert "Line 1" in cli("leaks", *examples, "--accept", accepted, status=2).stderr
