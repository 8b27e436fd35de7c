"""Runs the command line."""

import json
import os
import subprocess
import sys
from typing import NamedTuple

from typer.testing import CliRunner

from heapgraph.cli.main import app

HEAPGRAPH = [sys.executable, "-m", "heapgraph"]


class Result(NamedTuple):
    status: int
    stdout: str
    stderr: str


class Cli:
    def __call__(self, *arguments, status=0, stdin=None, env=None):
        """Inside this process, which saves a second of imports. Fails on any other exit status."""
        ran = CliRunner().invoke(app, list(map(str, arguments)), input=stdin, env=env, catch_exceptions=False)
        return _checked(Result(ran.exit_code, ran.stdout, ran.stderr), status)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--format", "json", **options).stdout)

    def process(self, *arguments, status=0, stdin=None, env=None, cwd=None):
        """As a process of its own."""
        ran = subprocess.run(
            [*HEAPGRAPH, *map(str, arguments)],
            input=stdin,
            capture_output=True,
            env={**os.environ, **(env or {})},
            cwd=cwd,
        )
        return _checked(Result(ran.returncode, ran.stdout.decode(), ran.stderr.decode()), status)


def _checked(result, status):
    assert "Traceback" not in result.stderr, result.stderr
    assert status is None or result.status == status, result.stdout + result.stderr
    return result
