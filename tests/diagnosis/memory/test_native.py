"""`hunt --native` names the C function that leaks."""

import json
import subprocess

import pytest

from heapgraph.capture.native import jemalloc
from heapgraph.capture.native.symbols import Library, demangled
from heapgraph.common.progress import Progress
from support import memory, outside

pytestmark = pytest.mark.slow
SERVING = """
require "leaky"
loop { Array.new(100) { "x" * 2000 }; Leaky.render(20_000); sleep 0.004 }
"""


@pytest.mark.extended
def test_the_gem_library_function_and_line(cli, tmp_path):
    memory.jemalloc()
    gem = tmp_path / "gems" / "thumbnails-1.2.0" / "lib"
    gem.mkdir(parents=True)
    program = [outside.ruby(), "-I", memory.build_extension(outside.ruby(), gem), "-e", SERVING]
    options = ["--every", "1.5s", "--for", "2m", "--dumps", tmp_path / "dumps", "--check", "--format", "json"]
    (process,) = json.loads(cli.process("hunt", "--native", *options, "--", *program, status=3).stdout)[
        "processes"
    ]

    source = (memory.PROGRAMS / "leaky.c").read_text().splitlines()
    line = next(number for number, text in enumerate(source, 1) if "the leak" in text)
    (site,) = process["leaks"]["memory"]["native_sites"]
    named = [site[key] for key in ("gem", "library", "function", "line")]
    assert named == ["thumbnails", "leaky.so", "forget_buffer", f"leaky.c:{line}"]
    suspect = process["leaks"]["suspects"][0]
    assert (site["method"], site["app_line"], suspect["app_line"]) == ("Leaky.render", "-e:3", "-e:3")
    assert "upgrade the gem thumbnails" in suspect["remedy"]["summary"]
    (native,) = (each["bytes"] for each in process["leaks"]["memory"]["ledger"] if each["line"] == "native")
    assert site["bytes"][-1] - site["bytes"][0] == pytest.approx(native[-1] - native[0], rel=0.4)
    (picture,) = tmp_path.glob("dumps/**/native.svg")
    assert "forget_buffer" in picture.read_text()
    assert "for the gem thumbnails" in " ".join(cli("memory", *process["files"]).stdout.split())


def test_without_jemalloc_it_names_the_package(cli, monkeypatch):
    monkeypatch.setenv("HEAPGRAPH_JEMALLOC", "libno-such-jemalloc.so")
    assert "libjemalloc2" in cli("hunt", "--native", "--", "true", status=1).stderr


def test_small_blocks_are_scaled_up_and_large_ones_are_not():
    profile = "heap_v2/131072\n  t*: 3: 0 [0: 0]\n@ 0x10 0x20\n  t*: 2: 128 [0: 0]\n@ 0x30\n  t*: 1: 9000000 [0: 0]\n"
    small, large = jemalloc.parse(profile)[0]
    assert (small.addresses, small.bytes) == ([0x10, 0x20], pytest.approx(2 * 131072, rel=0.001))
    assert (large.blocks, large.bytes) == (1, 9_000_000)


def test_a_stripped_function_gets_no_neighbours_name(tmp_path):
    file = memory.build_extension(outside.ruby(), tmp_path) / "leaky.so"
    whole = Library(file)
    names = {address: whole.function(address) for address in range(0x3000)}
    assert {"render", "Init_leaky"} < set(names.values())
    subprocess.run([outside.program("strip"), file], check=True)
    stripped = Library(file)
    assert all(
        stripped.function(at) == (name if name == "Init_leaky" else None) for at, name in names.items()
    )


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZN5Thumb5scaleEi", "Thumb::scale(int)"),
        ("_ZN6comrak5parse17h1234567890abcdefE", "comrak::parse"),
        ("forget_buffer.constprop.0", "forget_buffer"),
        ("_Zxx", "_Zxx"),
    ],
)
def test_names_are_demangled(symbol, name):
    assert demangled(symbol) == name


def test_without_a_compiler_the_profiler_still_starts_and_a_warning_says_what_is_lost(tmp_path, monkeypatch):
    memory.jemalloc()
    monkeypatch.setenv("HEAPGRAPH_CACHE", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    progress, warnings = Progress(), []
    monkeypatch.setattr(progress, "warn", warnings.append)
    variables = jemalloc.environment(progress)
    assert ("LD_PRELOAD" in variables, "HEAPGRAPH_NATIVE_FRAMES" in variables) == (True, False)
    assert "no Ruby line" in warnings[0]
