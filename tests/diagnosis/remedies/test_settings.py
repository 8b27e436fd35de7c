"""Each setting that the advice names is taken from its text, and must have its effect on a real Ruby."""

import ctypes.util
import json
import os
import re
import subprocess

import pytest

from heapgraph.common.memory_figures import MemoryFigures
from heapgraph.diagnosis.memory import ledger
from heapgraph.diagnosis.memory.advice import advice_on
from support import outside

pytestmark = pytest.mark.extended
RSS = 'def rss = File.read("/proc/self/status")[/VmRSS:\\s+(\\d+)/, 1].to_i * 1024; '


def advised(category, allocator="glibc"):
    return advice_on(category, MemoryFigures(allocator=allocator))


def settings(text):
    return dict(re.findall(r"\b([A-Z_]{6,})=(\S*\w)", text))


def run(code, *options, version="3.4", **env):
    """With -w, Ruby says so if it ignores a setting."""
    command = [outside.ruby(version), "-w", "--disable-gems", *options, "-e", RSS + code]
    ran = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, check=True)
    assert not re.search("ignored|Invalid conf", ran.stderr), ran.stderr
    return json.loads(ran.stdout)


def test_the_ratio_of_free_slots_gives_pages_back():
    code = """kept = Array.new(300_000) { Object.new }; Array.new(1_500_000) { Object.new }.clear
        6.times { GC.start }; p GC.stat(:heap_allocated_pages) + 0 * kept.size"""
    assert run(code, **settings(advised(ledger.EMPTY_SLOTS))) < 0.7 * run(code)


def test_compaction_frees_pages_that_a_few_objects_pin():
    assert "GC.compact" in advised(ledger.EMPTY_SLOTS)
    code = """kept = Array.new(500_000) { Object.new }; kept.select!.with_index { |_, at| at % 200 == 0 }; GC.start
        before = GC.stat(:heap_eden_pages); GC.compact; p [before, GC.stat(:heap_eden_pages)]"""
    before, after = run(code)
    assert after < 0.8 * before


@pytest.mark.parametrize(("version", "flag"), [("3.4", "--yjit-mem-size"), ("3.3", "--yjit-exec-mem-size")])
def test_yjit_stops_at_its_limit(version, flag):
    assert f"{flag}=" in advised(ledger.JIT)
    code = """3000.times { |n| eval("def m#{n}(a) = [#{"a.to_s.size + 1, " * 10}]"); send("m#{n}", 1) }
        p RubyVM::YJIT.runtime_stats[:code_region_size]"""
    options = ("--yjit", "--yjit-call-threshold=1")
    assert run(code, *options, f"{flag}=1", version=version) <= 1 << 20 < run(code, *options, version=version)


def test_the_stack_sizes_are_taken():
    names = re.findall(r"RUBY_THREAD_\w+", advised(ledger.STACKS))
    names += [name.replace("THREAD", "FIBER") for name in names]
    code = "p RubyVM::DEFAULT_PARAMS.values"
    assert run(code, **dict.fromkeys(names, "393216")) == [393216] * 4
    assert run(code)[:2] == [1 << 20] * 2


def test_glibc_keeps_to_two_arenas():
    # Each arena but the first maps a reserve of nearly 64 MiB that it cannot yet touch.
    code = """ready = Queue.new; 8.times { Thread.new { ready << "x" * 9000; sleep } }; 8.times { ready.pop }
        reserves = File.readlines("/proc/self/maps").grep(/ ---p /)
        p reserves.count { |l| (60 << 20..64 << 20) === l[/-(\\h+)/, 1].hex - l.hex }"""
    assert run(code, **settings(advised(ledger.FREE))) < 2 < run(code)


def test_warmup_gives_free_pages_back():
    assert "Process.warmup" in advised(ledger.FREE)
    code = """kept = Array.new(4000) { "x" * 20_000 }; kept.select!.with_index { |_, at| at % 50 == 49 }; GC.start
        before = rss; Process.warmup; p [before, rss]"""
    before, after = run(code, version="3.3")
    assert after < before / 2


def test_jemalloc_gives_freed_memory_back_while_the_process_idles():
    library = ctypes.util.find_library("jemalloc") or outside.missing("jemalloc")
    code = """kept = Array.new(4000) { "x" * 20_000 }; peak = rss; kept.each(&:clear)
        300.times { rss < peak / 2 ? break : sleep(0.1) }; p [peak, rss]"""
    peak, after = run(code, LD_PRELOAD=library, **settings(advised(ledger.FREE, "jemalloc")))
    assert after < peak / 2
