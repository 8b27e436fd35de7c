"""A real Rails application, which warms up for hundreds of requests."""

import pytest

from support import recordings
from support.redmine import faults_on_redmine, redmine

pytestmark = [pytest.mark.extended, pytest.mark.timeout(3600)]
exhaustive = pytest.mark.exhaustive
WARM_AFTER = 600  # requests


def check(graph, name, dumps, truth):
    report = graph.leaks(*dumps)
    recordings.record(f"redmine.{name}", dumps, truth)
    assert faults_on_redmine(report.verdict, report.suspects, truth) == []
    return report


@pytest.mark.parametrize(
    ("plant", "trace"),
    [
        ("logsub", False),
        pytest.param("audit", False, marks=exhaustive),
        pytest.param("subscribe", True, marks=exhaustive),
        pytest.param("viewpath", True, marks=exhaustive),
    ],
)
def test_the_plant_is_the_one_suspect_from_a_cold_start(graph, tmp_path_factory, tmp_path, plant, trace):
    with redmine(tmp_path_factory, plant, trace) as app:
        dumps = [graph.dump(app.dump_after(40, tmp_path)) for _ in range(3)]
    report = check(graph, plant, dumps, {"plant": plant})
    assert any("on first use" in each.reason for each in report.set_aside)
    assert report.suspects[0].freed_objects


@exhaustive
@pytest.mark.parametrize("plant", ["callback", "callback,audit"])
def test_a_callback_per_request_is_a_suspect_of_its_own(graph, tmp_path_factory, tmp_path, plant):
    with redmine(tmp_path_factory, plant) as app:
        app.serve(60)
        dumps = [graph.dump(app.dump_after(60, tmp_path)) for _ in range(3)]
    check(graph, plant, dumps, {"plant": plant})


@exhaustive
@pytest.mark.parametrize("trace", [False, True])
def test_healthy_it_never_leaks_and_once_warm_it_is_cleared(graph, tmp_path_factory, tmp_path, trace):
    with redmine(tmp_path_factory, trace=trace) as app:
        cold = [graph.dump(app.dump_after(requests, tmp_path)) for requests in (0, 40, 40, 60, 100, 100, 100)]
        app.serve(WARM_AFTER - app.requests)
        warm = [graph.dump(app.dump_after(requests, tmp_path)) for requests in (0, 100, 100, 40)]
    kind = "traced" if trace else "untraced"
    for is_warm, dumps in ((False, cold), (True, warm)):
        for start in range(len(dumps) - 2):
            name = f"{'warm' if is_warm else 'cold'}-{kind}-{start + 1}"
            check(graph, name, dumps[start : start + 3], {"plant": None, "is_warm": is_warm})
        check(graph, f"{'warm' if is_warm else 'cold'}-{kind}-all", dumps, {"plant": None, "is_warm": False})
