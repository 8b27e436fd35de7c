"""Runs the programs in tests/zoo. Each has one planted leak, or none, and writes its own answer last."""

import json
import subprocess

from support import outside

ZOO = outside.PROJECT / "tests" / "zoo"
CASES = sorted(path.stem for path in (ZOO / "cases").glob("*.rb"))


def run_case(name, folder, version=None, trace=True):
    """Return the three dumps and the truth."""
    ruby = outside.ruby(version)
    if (
        name.startswith("rails_")
        and subprocess.run([ruby, "-e", "gem 'rails'; gem 'sqlite3'"], capture_output=True).returncode
    ):
        outside.missing("the gems rails and sqlite3")
    if subprocess.run([ruby, "-e", "exit RUBY_VERSION >= '3.0'"]).returncode:
        outside.missing("Ruby 3.0 or later")
    subprocess.run([ruby, ZOO / "run.rb", name, folder, *["--no-trace"] * (not trace)], check=True)
    return [folder / f"{number}.json" for number in (1, 2, 3)], json.loads(
        (folder / "truth.json").read_text()
    )
