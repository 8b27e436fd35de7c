"""The ledger of a real application."""

import urllib.request

import pytest

from support.memory import assessment_of, jemalloc, lines_of
from support.redmine import redmine

pytestmark = [pytest.mark.extended, pytest.mark.exhaustive]


def assert_is_explained(memory):
    assert memory.notes == []
    assert all(
        part < 0.05 * rss for part, rss in zip(lines_of(memory)["unexplained"], memory.rss_bytes, strict=True)
    )


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_a_cold_start_is_no_native_leak(allocator, tmp_path_factory, tmp_path):
    env = {"LD_PRELOAD": jemalloc()} if allocator == "jemalloc" else {}
    with redmine(tmp_path_factory, trace=allocator == "glibc", env=env) as server:
        files = [server.dump_after(requests, tmp_path) for requests in (2, 10, 10, 60)]
    for series in (files[:3], files[1:]):
        assessment = assessment_of(series)
        assert_is_explained(assessment.report)
        assert [each for each in assessment.hidden if each.trend != "slowing"] == []


def test_the_native_plant(tmp_path_factory, tmp_path):
    with redmine(tmp_path_factory, "native") as server:
        assessment = assessment_of([server.dump_after(40, tmp_path) for _ in range(3)])
    (growth,) = assessment.hidden
    assert (assessment.report.cause, growth.line, growth.trend) == ("native", "native", "steady")
    assert growth.gains[-1] == pytest.approx(40 * 400_000, rel=0.3)
    assert_is_explained(assessment.report)


def test_the_bloat_plant(tmp_path_factory, tmp_path):
    with redmine(tmp_path_factory, "bloat") as server:
        files = [server.dump_after(40, tmp_path) for _ in range(2)]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(f"http://127.0.0.1:{server.port}/issues?huge=1", timeout=300).close()
        assessment = assessment_of([*files, server.dump_after(40, tmp_path)])
    assert assessment.hidden == [], lines_of(assessment.report)
    # Most of the burst's memory was its objects' contents, which malloc keeps. Ruby gives some pages back.
    empty = lines_of(assessment.report)["empty slots"]
    assert (assessment.report.cause, empty[-1] - empty[0] > 10_000_000) == ("fragmentation", True)
    assert_is_explained(assessment.report)
