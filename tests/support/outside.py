"""Programs and data from outside the project. Without them a test skips, except in CI."""

import os
import shutil
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide {what}")
    pytest.skip(f"needs {what}")


def program(name):
    return shutil.which(name) or missing(name)


def ruby(version=None):
    """The Ruby on PATH, or the one under $HEAPGRAPH_TEST_RUBIES/ruby<version>."""
    if version is None:
        return program("ruby")
    path = Path(os.environ.get("HEAPGRAPH_TEST_RUBIES", "")) / f"ruby{version}" / "bin" / "ruby"
    return str(path) if path.exists() else missing(f"Ruby {version}")


def shared(*parts):
    """A file of the large test data, which lies beside the checkout. For tests marked `extended`."""
    path = PROJECT.parent.joinpath("shared", *parts)
    return path if path.exists() else missing(str(path))
