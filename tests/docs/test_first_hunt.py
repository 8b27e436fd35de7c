"""The hunts that the README and the tutorial show, at a quicker pace. Only their figures may differ."""

import re

import pytest

from support import outside

PROJECT = outside.PROJECT


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (PROJECT / page).read_text(), re.DOTALL | re.MULTILINE)


def without_figures(text):
    """The numbers of source lines stay."""
    masked = re.sub(r"0x[0-9a-f]+|(?<!\.rb:)(?<!\d)\d[\d,.]*( [KM]?B)?", "#", text)
    return [" ".join(line.split()) for line in masked.splitlines()]


def assert_shown(block, printed):
    shown = [line for line in without_figures(block)[1:] if line not in ("", "…")]
    assert [line for line in without_figures(printed) if line in shown] == shown


@pytest.mark.extended
def test_the_hunt_finds_the_line_and_the_fix_ends_the_leak(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source, program = (PROJECT / "examples" / "server.rb").read_text(), tmp_path / "examples" / "server.rb"
    program.parent.mkdir()
    before, after = blocks("docs/first-leak-hunt.md", "text")
    [fix] = blocks("docs/first-leak-hunt.md", "diff")
    hunt, command = ["hunt", "--every", "2s", "--check"], ["--", outside.ruby(), "examples/server.rb"]

    program.write_text(source)
    printed = cli(*hunt, *command, status=3).stdout.replace(outside.ruby(), "ruby")
    assert_shown(before, printed)
    assert_shown(blocks("README.md", "text")[0], printed)

    program.write_text(source.replace(*(line[1:] for line in fix.splitlines())))
    assert_shown(after, cli(*hunt, "--for", "30s", *command).stdout.replace(outside.ruby(), "ruby"))
