"""Each planted cause moves its own line, in real processes."""

import subprocess

import pytest

import heapgraph
from support import outside
from support.memory import assessment_of, dumps_of, jemalloc, lines_of

pytestmark = pytest.mark.slow
MB = 1_000_000
# The cause, its line, and what the program adds to that line from the first dump to the last.
PLANTED = {
    "strings": ("ruby objects", "ruby objects", 30 * MB),
    "native": ("native", "native", 20 * MB),
    "fragmentation": ("fragmentation", "free inside malloc", 80 * MB),
    "burst": ("empty slots", "empty slots", 48 * MB),
}
TRACED = {"HEAPGRAPH_TRACE": "1"}


def rare(*values):
    return pytest.param(*values, marks=[pytest.mark.extended, pytest.mark.exhaustive])


def extended(*values):
    return pytest.param(*values, marks=pytest.mark.extended)


def assert_is_found(program, assessment):
    memory, (cause, line, gain) = assessment.report, PLANTED[program]
    lines = lines_of(memory)
    assert memory.cause == cause, lines
    # A round reuses the free memory of earlier ones only if its threads get the same arenas.
    most = 2.5 if program == "fragmentation" else 1.2
    assert 0.8 * gain <= lines[line][-1] - lines[line][0] <= most * gain, lines
    assert [(each.line, each.trend) for each in assessment.hidden] == [("native", "steady")] * (
        program == "native"
    )
    assert [sum(each) for each in zip(*lines.values(), strict=True)] == memory.rss_bytes
    assert min(map(min, lines.values())) >= 0
    assert lines["unexplained"][-1] < 0.05 * memory.rss_bytes[-1]
    assert memory.notes == []


@pytest.mark.parametrize(
    ("program", "version"),
    [(program, None) for program in PLANTED]
    + [extended("native", version) for version in ("2.7", "3.4", "4.0")]
    + [rare("native", version) for version in ("3.2", "3.3")]
    + [
        rare(program, version)
        for program in ("strings", "fragmentation", "burst")
        for version in ("3.4", "4.0")
    ],
)
def test_a_planted_cause(program, version, tmp_path):
    assert_is_found(program, assessment_of(dumps_of(program, tmp_path, version)))


@pytest.mark.parametrize("program", ["strings", extended("burst"), rare("native")])
def test_the_tracer_has_its_own_line_and_is_never_the_cause(program, tmp_path):
    assessment = assessment_of(dumps_of(program, tmp_path, **TRACED))
    assert_is_found(program, assessment)
    assert (
        lines_of(assessment.report)["heapgraph"][-1]
        > {"native": 0.2, "strings": 5, "burst": 100}[program] * MB
    )


@pytest.mark.parametrize("program", ["native", rare("strings")])
def test_under_jemalloc(program, tmp_path):
    assert_is_found(program, assessment_of(dumps_of(program, tmp_path, LD_PRELOAD=jemalloc())))


@pytest.mark.parametrize("version", [rare("3.4"), extended("4.0")])
def test_under_bundler_without_fiddle_in_the_gemfile_and_with_yjit(version, tmp_path):
    (tmp_path / "Gemfile").touch()
    flags = ["--yjit", "-rbundler/setup"]
    files = dumps_of("native", tmp_path, version, flags, BUNDLE_GEMFILE=str(tmp_path / "Gemfile"))
    assert_is_found("native", assessment := assessment_of(files))
    assert lines_of(assessment.report)["jit"][-1] > 0


@pytest.mark.parametrize(
    ("program", "version", "flags", "limit"),
    [("stacks", None, [], "RUBY_THREAD_VM_STACK_SIZE"), rare("jit", "3.4", ["--yjit"], "--yjit-mem-size")],
)
def test_what_a_limit_caps(program, version, flags, limit, tmp_path):
    assessment = assessment_of(dumps_of(program, tmp_path, version, flags))
    assert (assessment.report.cause, assessment.hidden) == (program, [])
    assert limit in assessment.report.findings[0].advice


@pytest.mark.parametrize(
    ("program", "version", "flags"),
    [
        ("healthy", None, []),
        ("warm_up", None, []),
        *(rare("healthy", each, ["--yjit"]) for each in ("3.4", "4.0")),
    ],
)
def test_a_healthy_process_raises_no_alarm(program, version, flags, tmp_path):
    assessment = assessment_of(dumps_of(program, tmp_path, version, flags, **TRACED))
    assert (assessment.report.cause, assessment.hidden) == ("none", [])


def test_memory_from_outside_malloc_is_unexplained_and_not_passed_over(tmp_path):
    assessment = assessment_of(dumps_of("mapped", tmp_path))
    assert lines_of(assessment.report)["unexplained"] == pytest.approx(
        [8 * MB, 16 * MB, 24 * MB], abs=1.5 * MB
    )
    assert [(each.line, each.trend) for each in assessment.hidden] == [("unexplained", "steady")]
    assert assessment.report.cause == "unknown"


@pytest.mark.parametrize("version", [None, extended("4.0")])
def test_a_dump_from_a_signal_handler_has_every_figure(version, tmp_path):
    script = 'trap("USR1") { Heapgraph.dump(ARGV[0]); exit }; Process.kill("USR1", $$); sleep'
    file = tmp_path / "heap.json"
    subprocess.run(
        [outside.ruby(version), "-r", heapgraph.agent_path(), "-e", script, file], check=True, timeout=120
    )
    assert assessment_of([file]).report.notes == []
