"""The commands that the manual shows run, and print what is shown."""

import re
import shlex
import subprocess

import pytest

from support import outside
from support.homes import own_home

PAGES = ["docs/exploring.md", "docs/cypher.md"]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (outside.PROJECT / page).read_text(), re.DOTALL | re.MULTILINE
    )


def transcript(page):
    """Each command with the lines shown under it; `…` stands for lines left out."""
    for block in blocks(page, "console"):
        for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *shown = entry.splitlines()
            yield command, [line for line in shown if line.strip() not in ("", "…")]


@pytest.mark.extended
def test_transcripts(cli, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(outside.PROJECT / "examples")
    monkeypatch.chdir(tmp_path)
    commands = [entry for page in PAGES for entry in transcript(page)]
    assert len(commands) > 5
    with own_home(tmp_path / "home"):
        for command, shown in commands:
            program, *arguments = shlex.split(command)
            assert program == "heapgraph"
            printed = cli(*arguments).stdout.splitlines()
            assert [line for line in printed if line in shown] == shown, command


def test_the_ruby_for_a_plain_dump_takes_one(cli, tmp_path):
    (script,) = blocks("docs/taking-dumps.md", "ruby")
    subprocess.run([outside.ruby(), "--disable-gems", "-e", script], cwd=tmp_path, check=True)
    assert cli.json("summary", tmp_path / "1.json")["reachable_objects"] > 1000


def test_the_python_in_the_api_page_runs(graph, monkeypatch, capsys):
    monkeypatch.chdir(outside.PROJECT)
    exec(blocks("docs/reference/python-api.md", "python")[0], {})
    assert capsys.readouterr().out.splitlines()[:2] == ["leak Cart [500, 1000, 1500]", "Checkout → Hash"]


def test_the_ci_page_shows_what_a_failing_check_prints(cli, examples):
    (shown,) = blocks("docs/ci.md", "text")
    assert cli("leaks", *examples, "--check", status=3).stderr.endswith(shown)


def test_the_query_to_copy_runs(cli, examples, tmp_path):
    (tmp_path / "hashes.cypher").write_text(blocks("docs/maintaining/extending.md", "cypher")[0])
    assert cli.json("query", tmp_path / "hashes.cypher", examples[2])[0]["pairs"] == 1500
