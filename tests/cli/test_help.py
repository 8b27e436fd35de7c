"""The help, shell completion and the flags that commands share."""

import re
import shlex

import pytest
import typer

from heapgraph.cli.durations import parse_timeout
from heapgraph.cli.main import app
from support.commands import Cli

cli = Cli()  # the fixture would start a Neo4j


def leaves(group, words=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from leaves(command, (*words, name))
        else:
            yield " ".join((*words, name)), command


COMMANDS = dict(leaves(typer.main.get_command(app)))


@pytest.mark.parametrize("name", COMMANDS)
def test_the_example_is_one_that_the_command_accepts(name):
    example = re.search(rf"Example: .*heapgraph {name}\b([^)\n]*(?:\).*')?)", COMMANDS[name].help)
    COMMANDS[name].make_context(name, shlex.split(example[1]))


@pytest.mark.parametrize(("name", "columns"), [("leaks", 40), ("capture", 60), ("run", 80)])
def test_help_fits_the_terminal_and_cuts_no_flag(name, columns):
    shown = cli(name, "--help", env={"COLUMNS": str(columns)}).stdout
    flags = {flag for each in COMMANDS[name].params for flag in each.opts if flag.startswith("-")}
    assert flags <= set(re.findall(r"-[\w-]+", shown))
    assert max(map(len, shown.splitlines())) <= columns


def test_help_groups_the_commands_and_shows_no_python_types():
    shown = cli("--help", env={"COLUMNS": "80"}).stdout
    first = shown.split("\n\n")[3]
    assert first.startswith("Everyday commands:")
    assert re.findall(r"(?m)^  (\w+)", first) == [
        *("hunt", "leaks", "why", "top", "diff", "flamegraph", "capture", "load", "query", "browser")
    ]
    assert re.search(r"--version +Print the version\.", shown)
    assert cli("why", "-h").stdout.startswith("Usage: heapgraph why [OPTIONS] OBJECT [DUMP]\n")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("wh", "why whatif"),
        ("db st", "start stop status"),
        ("query top-g", "top-gems top-generations"),
        ("top --by g", "gem generation"),
        ("leaks --format s", "svg"),
        ("redact --format j", "json"),
    ],
)
def test_completion_in_bash(typed, offered):
    request = {"COMP_WORDS": f"heapgraph {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert cli(env={"_HEAPGRAPH_COMPLETE": "complete_bash", **request}).stdout.split() == offered.split()


def test_a_short_flag_means_the_same_everywhere():
    spellings = [each.opts for command in COMMANDS.values() for each in command.params]
    pairs = {(short, flags[0]) for flags in spellings for short in flags if re.fullmatch(r"-\w", short)}
    assert len(pairs) == len(dict(pairs)) > 3


@pytest.mark.parametrize(("text", "seconds"), [("0", 0), (".5", 0.5), ("1e7", 1e7), ("2m", 120)])
def test_a_timeout_is_seconds_or_a_time(text, seconds):
    assert parse_timeout(text) == seconds
