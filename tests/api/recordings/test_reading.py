"""A real recording of format 1, alone and among variations of itself."""

import gzip
import shutil
from pathlib import Path

import pytest

from heapgraph import DumpError, UsageError
from support import outside
from support.pages import HOSTILE, chromium, opened

HOLDER = "Audit @orders → Array"


def causes(report):
    return [(each.cause, each.name, each.processes) for each in report.recording.deaths]


def test_the_death_the_leak_its_line_and_the_peak(graph, cli, fleet):
    fleet.real()
    report = graph.leaks(fleet.folder)
    [suspect], [peak] = report.suspects, report.peaks
    assert (report.verdict, report.ending, causes(report)) == ("leak", "killed", [("leak", HOLDER, 1)])
    assert (suspect.class_name, suspect.app_line, suspect.samples) == ("Order", "shop.rb:10", [])
    assert (peak.name, peak.app_line, peak.kind, peak.is_fatal) == (
        "label at shop.rb:23",
        "shop.rb:15",
        "live",
        False,
    )
    assert "(local of export," in peak.holder and peak.classes[0].objects > 20
    text = cli("leaks", fleet.folder, "--check", status=3, env={"TZ": "UTC"}).stdout
    assert text.startswith("KILLED at ") and f"of 130 MB, by the leak in {HOLDER}" in text
    assert "ruby objects" in str(cli.json("memory", fleet.folder)["ledger"])
    assert cli.json("diff", fleet.folder)[0]["class"] == "String"


@pytest.mark.parametrize("way", ["zip", "gztar", "via", "unpacked", "cut", "crlf", "twice"])
def test_it_reads_the_same_however_it_is_handed_over(graph, fleet, tmp_path, way):
    process, given, via = fleet.real(), [fleet.folder], None
    timeline = process / "timeline.jsonl"
    if way in ("zip", "gztar"):
        given = [shutil.make_archive(tmp_path / "morning", way, fleet.folder)]
    elif way == "via":
        via = f"env PATH={Path(outside.ruby()).parent}"
    elif way == "unpacked":
        for file in process.glob("*.gz"):
            file.with_suffix("").write_bytes(gzip.decompress(file.read_bytes()))
            file.unlink()
    elif way == "twice":
        given.append(process)
    else:
        text = timeline.read_bytes()
        timeline.write_bytes(
            text[:-30] if way == "cut" else b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n")
        )
    report = graph.leaks(*given, via=via)
    assert not any("damaged" in warning for warning in report.warnings)
    assert (causes(report), report.suspects[0].app_line, len(report.peaks)) == (
        [("leak", HOLDER, 1)],
        "shop.rb:10",
        1,
    )


def test_deaths_are_grouped_and_the_deploy_is_named(graph, cli, fleet):
    fleet.real()
    for day in (-6, -5):
        fleet.add(day, leaks=False, ending="exited", release="v40")
    fleet.add(-4, leaks=False, release="v40")
    for day in (-3, -2):
        fleet.add(day, release="v41")
    for day in (-2.5, -1.5, -1, -0.5):
        fleet.add(day, in_peak=True)
    fleet.add(-2, leaks=False, host="web.pod", release="v41", command="puma", pid=1)
    fleet.add(-2, host="web.pod", release="v41")
    report = graph.leaks(fleet.folder)
    assert causes(report) == [("leak", HOLDER, 5), ("peak", "label at shop.rb:23", 4), ("other", None, 1)]
    assert (report.recording.deaths[0].inferred, report.recording.killed, report.recording.not_judged) == (
        4,
        10,
        2,
    )
    deploy = report.recording.deploy
    assert (deploy.release, deploy.earlier_release, deploy.earlier_processes) == ("v41", "v40", 3)
    assert [(peak.app_line, peak.is_fatal, bool(peak.dump)) for peak in report.peaks] == [
        ("shop.rb:15", True, True)
    ]
    assert sum(len(each.files) for each in report.processes) == 3
    text = " ".join(cli("leaks", fleet.folder).stdout.split())
    assert text.startswith("KILLED 10 of 12 processes in 6 days.") and text.count("LEAK") == 1
    assert "It began with release v41" in text


def test_a_death_in_a_rise_far_below_the_limit_is_not_the_peaks(graph, fleet):
    fleet.add(0, in_peak=True, limit=4_000_000_000)
    assert causes(graph.leaks(fleet.folder)) == [("other", None, 1)]


def test_a_leak_that_every_release_has_is_put_down_to_none(graph, fleet):
    fleet.real()
    fleet.add(-1, release="v41")
    assert graph.leaks(fleet.folder).recording.deploy is None


def test_in_a_copy_a_process_with_no_last_word_is_killed_only_if_something_shows_it(graph, fleet):
    fleet.add(0, leaks=False)
    report = graph.leaks(fleet.folder)
    assert (report.ending, report.verdict) == ("running", "unknown") and "no last word" in report.warnings[0]
    fleet.add(1, leaks=False, ending="exited")
    assert causes(graph.leaks(fleet.folder)) == [("other", None, 1)]


def test_a_damaged_dump_gives_way_and_says_so(cli, fleet):
    process = fleet.real()
    dump = max(process.glob("?.json.gz"))
    dump.write_bytes(dump.read_bytes()[:100_000])
    result = cli("leaks", fleet.folder)
    assert f"{dump} was left out" in " ".join(result.stderr.split()).replace("- ", "-")
    assert result.stdout.startswith("KILLED") and HOLDER in result.stdout


def test_what_cannot_be_read_is_refused_with_the_cause(graph, fleet, examples):
    fleet.real()
    with pytest.raises(UsageError, match="judged by itself"):
        graph.leaks(fleet.folder, examples[0])
    fleet.add(1, format=2)
    with pytest.raises(DumpError, match="newer agent"):
        graph.leaks(fleet.folder)


@pytest.mark.extended
def test_the_report_opens_on_the_deaths(cli, fleet, tmp_path):
    fleet.real()
    fleet.add(-2, leaks=False, ending="exited", release=HOSTILE)
    fleet.add(-1, in_peak=True, host=HOSTILE)
    cli("report", fleet.folder, "--source", Path(__file__).parent, "-o", tmp_path / "report.html")
    with chromium() as browser, opened(browser, tmp_path / "report.html") as page:
        assert page.locator("h1").inner_text() == "2 processes were killed by a leak and a peak"
        assert "It began with release v42" in page.locator("header.verdict").inner_text()
        page.locator("header.verdict dd a").first.click()
        assert "Order" in page.locator("#object").inner_text()
    assert "by the leak in Audit" in cli("report", fleet.folder, "--format", "markdown").stdout
