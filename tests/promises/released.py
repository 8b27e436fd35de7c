"""Describes what a program that follows the user docs may rely on. To record a release, run in its checkout:

PYTHONPATH=src HEAPGRAPH_HOME=$(mktemp -d) python PATH/TO/released.py > PATH/TO/tests/promises/COMMIT.json
"""

import dataclasses
import inspect
import json
import re
import sys
import typing
from pathlib import Path

import typer
from typer.testing import CliRunner

import heapgraph
from heapgraph.cli.main import app
from heapgraph.database import schema
from heapgraph.queries import catalog

# The commands whose JSON is recorded as printed, on the dumps in examples/.
PRINTING = (
    *("leaks 1 2 3", "report 1 2 3", "summary 3", "why Cart 3", "show HOLDER 3", "whatif 3 --clear HOLDER"),
    *("walk 3 --address HOLDER", "flamegraph 3", "flamegraph 3 --of allocated", "flamegraph 3 --since 1"),
    *(f"top 3 --by {by}" for by in ("retained", "class", "site", "file", "gem", "generation")),
    *(f"diff 1 2 --by {by}" for by in ("class", "site", "path", "object")),
    *("dumps", "queries", "db status", "agent"),
)


def documented_words(project):
    """The words in the code spans and code blocks of the user docs."""
    pages = [page for page in (project / "docs").rglob("*.md") if "maintaining" not in page.parts]
    text = "\n".join(page.read_text("utf-8") for page in [project / "README.md", *pages])
    return set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))))


def surface(project, words=None):
    """Lists by "aspect of subject". With `words`, only the Python names among them."""
    found = {}
    for name in heapgraph.__all__:
        if words is None or name in words:
            found |= _exported(f"heapgraph.{name}", getattr(heapgraph, name), words)
    found |= _commands("heapgraph", typer.main.get_command(app))
    for query in catalog.all_queries(print):
        found[f"columns of {query.name}"] = list(query.returns)
        found[f"parameters of {query.name}"] = [
            each.name if each.required else f"{each.name}?" for each in query.parameters
        ]
    for name, element in (schema.LABELS | schema.RELATIONSHIPS).items():
        found[f"properties of {name}"] = list(element.properties)
    return found | _printed_keys(project / "examples")


def _exported(name, value, words):
    found = {f"name of {name}": []}
    if inspect.isfunction(value):
        found |= _function(name, value)
    elif inspect.isclass(value) and not dataclasses.is_dataclass(value):
        for member, attribute in inspect.getmembers(value, inspect.isfunction):
            is_constructor = member == "__init__" and value is not heapgraph.Dump  # only a Graph makes a Dump
            if is_constructor or (not member.startswith("_") and (words is None or member in words)):
                found |= _function(f"{name}.{member}", attribute)
    return found


def _function(name, function):
    positions, keywords = [], []
    for each in inspect.signature(function).parameters.values():
        is_optional = each.default is not each.empty or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        # A caller cannot write the name of *args or **kwargs.
        word = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, each.name)
        is_keyword = each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD)
        (keywords if is_keyword else positions).append(f"{word}?" if is_optional else word)
    result = sorted(set(_fields(function.__annotations__.get("return"))))
    return {f"arguments of {name}": positions, f"keywords of {name}": keywords, f"result of {name}": result}


def _fields(annotation, outer=()):
    """Dotted names, which are also the JSON keys of the commands for live processes."""
    for argument in typing.get_args(annotation):
        yield from _fields(argument, outer)
    if dataclasses.is_dataclass(annotation):
        hints = typing.get_type_hints(annotation)
        for field in dataclasses.fields(annotation):
            yield ".".join((*outer, field.name))
            if field.name not in outer:  # a report has a report for each process
                yield from _fields(hints[field.name], (*outer, field.name))


def _commands(name, command):
    flags = [each for each in command.params if each.param_type_name == "option"]
    arguments = [each for each in command.params if each not in flags]
    found = {
        f"flags of {name}": [flag for each in flags for flag in (*each.opts, *each.secondary_opts)],
        f"arguments of {name}": ["word" if each.required else "word?" for each in arguments],
    }
    for word, child in getattr(command, "commands", {}).items():
        found |= _commands(f"{name} {word}", child)
    return found


def _printed_keys(examples):
    values = {number: str(examples / f"{number}.json.gz") for number in "123"}
    found = {}
    for command in PRINTING:
        words = [values.get(word, word) for word in command.split()]
        ran = CliRunner().invoke(app, [*words, "--format", "json"], catch_exceptions=False)
        assert ran.exit_code == 0, f"{command}: {ran.stderr}"
        printed = json.loads(ran.stdout)
        if command.startswith("leaks"):
            values["HOLDER"] = printed["suspects"][0]["holders"][0]["address"]
        found[f"JSON keys of {command}"] = sorted(set(_keys(printed)))
    return found


def _keys(data, prefix=""):
    if isinstance(data, list):
        for item in data:
            yield from _keys(item, prefix)
    elif isinstance(data, dict):
        for key, value in data.items():
            yield prefix + key
            yield from _keys(value, prefix if key == "children" else f"{prefix}{key}.")


if __name__ == "__main__":
    try:
        lists = surface(Path.cwd(), documented_words(Path.cwd()))
    finally:
        heapgraph.stop_server()
    lines = (f"{json.dumps(key)}: {json.dumps(names)}" for key, names in lists.items())
    sys.stdout.write("{\n" + ",\n".join(lines) + "\n}\n")
