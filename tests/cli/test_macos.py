"""What macOS does differently, imitated."""

import subprocess
import sys

import psutil
import pytest

import heapgraph
from heapgraph.capture import processes
from heapgraph.database.managed.processes import end_java
from support import outside


@pytest.mark.parametrize(
    "error", [SystemError("returned a result with an exception set"), OSError(0, "Undefined")]
)
def test_a_command_line_that_cannot_be_read_stops_nothing(error, tmp_path, monkeypatch):
    def cmdline(process):
        raise error

    monkeypatch.setattr(psutil.Process, "cmdline", cmdline)
    assert end_java(tmp_path) is False
    assert processes.title(psutil.Process()) == psutil.Process().name()


def test_trace_says_that_it_needs_linux(monkeypatch):
    trace_calls = heapgraph.trace_calls
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(heapgraph.CaptureError, match="only on Linux"):
        next(trace_calls(psutil.Process().pid, ["Shop#sell"]))


def test_make_refuses_a_python_that_is_too_old(tmp_path):
    """As the one that comes with macOS is."""
    old = tmp_path / "python"
    old.write_text(f'#!/bin/sh\nexec {sys.executable} -c "import sys; sys.version_info = (3, 9, 6); $2"\n')
    old.chmod(0o755)
    command = [outside.program("make"), "install", f"PYTHON={old}", f"VENV={tmp_path / 'venv'}"]
    made = subprocess.run(command, cwd=outside.PROJECT, capture_output=True, text=True)
    assert (made.returncode, "Python 3.11 or later" in made.stderr) == (2, True)
    assert not (tmp_path / "venv").exists()
