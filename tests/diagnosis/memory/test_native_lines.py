"""Real processes under the profiler, with healthy lines beside the guilty ones, on four threads."""

import os
import subprocess

import pytest

import heapgraph
from heapgraph.capture.native import jemalloc
from heapgraph.common.progress import Progress
from support import memory, outside
from support.live import need_gem

pytestmark = pytest.mark.slow
CASES = memory.PROGRAMS / "native"
REQUESTS = 600  # in each interval, in which each case then leaks 2 MB or more


def profiled(**variables):
    memory.jemalloc()
    outside.program("cc")
    return os.environ | jemalloc.environment(Progress()) | variables


def report_on(folder, *cases, version=None, flags=(), environment=None):
    command = [outside.ruby(version), *flags, "-r", heapgraph.agent_path(), CASES / "serve.rb", *cases]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    files = [folder / f"{number}.json" for number in range(4)]
    with subprocess.Popen(command, env=environment or profiled(), **pipes) as server:
        try:
            for file in files:
                print(REQUESTS, file=server.stdin, flush=True)
                assert server.stdout.readline()
                with heapgraph.attach(server.pid) as process:
                    process.dump(file)
        finally:
            server.kill()
    return memory.assessment_of(files[1:]).report


def guilty(*cases):
    files = [CASES / f"{case}.rb" for case in cases]
    lines = ((file, *each) for file in files for each in enumerate(file.read_text().splitlines(), 1))
    return [f"{file}:{number}" for file, number, text in lines if text.endswith("# leaks")]


def blamed(report):
    assert not [site for site in report.native_sites if site.is_inferred]
    return {site.app_line: (site.method, site.fix) for site in report.native_sites}


def test_leaks_through_fiddle_and_in_an_extension(tmp_path):
    gem = tmp_path / "gems" / "thumbnails-1.2.0" / "lib"
    gem.mkdir(parents=True)
    cases = "pointers", "template", "thumbnails"
    flags = ["-I", memory.build_extension(outside.ruby(), gem)]
    report = report_on(tmp_path, *cases, "strings", flags=flags)

    pointer, declared, template, extension = guilty(*cases)
    assert blamed(report) == {
        pointer: ("Fiddle::Pointer.malloc", "free"),
        declared: ("Pointers::Libc.strdup", "free"),
        template: ("Fiddle::Pointer.malloc", "free"),
        extension: ("Leaky.render", "upgrade gem"),
    }
    functions = {site.app_line: (site.function, site.gem) for site in report.native_sites}
    assert functions[declared] in (("strdup", "fiddle"), ("__strdup", "fiddle"))
    assert functions[extension] == ("forget_buffer", "thumbnails")


@pytest.mark.extended
def test_real_leaks_in_gems(tmp_path):
    for gem in ("sqlite3", "commonmarker", "nokogiri"):
        need_gem(gem)
    cases = "statements", "markdown", "handlers"
    report = report_on(tmp_path, *cases)
    statement, markdown, handler = guilty(*cases)
    assert blamed(report) == {
        statement: ("SQLite3::Statement#initialize", "close"),
        markdown: ("CommonMarker::Node.markdown_to_html", "upgrade gem"),
        handler: ("Nokogiri::XML::XPathContext#evaluate", "upgrade gem"),
    }
    sites = {site.app_line: site for site in report.native_sites}
    assert [sites[line].gem for line in guilty(*cases)] == ["sqlite3", "commonmarker", "nokogiri"]
    assert sites[statement].function.startswith("sqlite3")
    assert "SQLite3::Statement#close" in sites[statement].advice


@pytest.mark.extended
def test_real_leaks_inside_ruby_and_oj_and_planted_ones_through_ffi(tmp_path):
    need_gem("oj")
    need_gem("ffi")
    cases = "graphemes", "options", "bindings"
    report = report_on(tmp_path, *cases)
    graphemes, options, copy, block = guilty(*cases)
    assert blamed(report) == {
        graphemes: ("String#grapheme_clusters", "upgrade ruby"),
        options: ("Oj.dump", "upgrade gem"),
        copy: ("Bindings.strdup", "free"),
        block: ("Bindings.malloc", "free"),
    }
    assert next(site.function for site in report.native_sites if site.app_line == graphemes).startswith(
        "onig"
    )


@pytest.mark.extended
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("version", "flags"),
    [("3.2", []), ("3.4", []), *((each, ["--yjit"]) for each in (None, "3.3", "3.4", "4.0"))],
)
def test_other_rubies(tmp_path, version, flags):
    report = report_on(tmp_path, "pointers", "template", "strings", version=version, flags=flags)
    assert blamed(report).keys() == set(guilty("pointers", "template"))


@pytest.mark.extended
@pytest.mark.exhaustive
def test_ruby_2_7_gives_no_line_for_a_call_without_the_lock(tmp_path):
    report = report_on(tmp_path, "pointers", version="2.7")
    assert blamed(report) == {
        guilty("pointers")[0]: ("Fiddle::Pointer.malloc", "free"),
        None: (None, "unknown"),
    }


@pytest.mark.extended
@pytest.mark.exhaustive
def test_without_the_helper_the_function_is_named_and_a_note_says_what_is_missing(tmp_path):
    environment = profiled()
    del environment["HEAPGRAPH_NATIVE_FRAMES"]
    flags = ["-I", memory.build_extension(outside.ruby(), tmp_path)]
    report = report_on(tmp_path, "thumbnails", flags=flags, environment=environment)
    (site,) = report.native_sites
    assert (site.function, site.app_line, site.fix) == ("forget_buffer", None, "fix extension")
    assert "a C compiler" in report.notes[-1]


@pytest.mark.extended
@pytest.mark.parametrize(
    ("version", "variables"),
    [
        ("3.4", {"RUBY_YJIT_ENABLE": "1"}),  # where YJIT calls malloc on a stack that cannot be read
        *(
            pytest.param(version, variables, marks=pytest.mark.exhaustive)
            for version in ("2.7", None, "3.2", "3.3", "3.4", "4.0")
            for variables in ({}, {"RUBY_YJIT_ENABLE": "1", "RUBY_MN_THREADS": "1"})
        ),
    ],
)
def test_reading_the_stack_in_every_malloc_crashes_nothing(version, variables):
    environment = profiled(**variables, MALLOC_CONF="prof:true,lg_prof_sample:0")
    library = environment["HEAPGRAPH_NATIVE_FRAMES"]
    command = [outside.ruby(version), "-r", library, CASES / "upheaval.rb", "2"]
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert (ran.returncode, ran.stdout) == (0, "done\n"), ran.stderr
