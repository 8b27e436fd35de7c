"""Every entry of the catalogue is made to happen with the real library, and must be the one that answers."""

import functools
import subprocess
from pathlib import Path

import pytest

import heapgraph
from heapgraph.diagnosis.remedies import catalog
from support import outside
from support.live import need_gem

HERE = Path(__file__).parent
ENTRIES = {entry.name: entry for entry in catalog.built_in()}
GROUP_OF = {path.stem: path.parent.name for path in sorted(HERE.glob("*/*.rb"))}
GEMS = {
    "gems": "concurrent-ruby i18n logging mail memoist "
    "prometheus-client-mmap rack request_store rspec-mocks sequel sqlite3 webmock",
    "rails": "rails sqlite3 log4r",
    "views": "rails",
    "warm_up": "rails sqlite3",
}
# Without names and sites, these look like any other leak of their kind.
NEED_THE_AGENT = {"memoist", "request-store", "tagged-loggers", "local-variable", "skipped-cleanup"}
# No Ruby program of a few lines has such a holder; test_matching.py covers them.
WITHOUT_PROGRAM = {"many-objects", "native", "runtime", "unknown-holder"}


@pytest.fixture(scope="module")
def answers(graph, tmp_path_factory):
    """The programs of a group share one process, so each entry must also keep off the others' leaks."""

    @functools.cache
    def run(group, has_agent):
        for gem in GEMS.get(group, "").split():
            need_gem(gem)
        folder = tmp_path_factory.mktemp(group)
        options = ["--disable-gems"] * (group not in GEMS) + ["-r", heapgraph.agent_path()] * has_agent
        subprocess.run(
            [outside.ruby(), *options, HERE / "run.rb", group, folder, *["--trace"] * has_agent], check=True
        )
        report = graph.leaks(*(folder / f"{group}-{round}.json" for round in (1, 2, 3)))
        by_summary = {entry.remedy: name for name, entry in ENTRIES.items()}
        found = [each.remedy for each in (*report.suspects, *report.set_aside) if each.remedy]
        return {by_summary[remedy.summary] for remedy in found}

    return run


def test_every_entry_has_a_program():
    assert GROUP_OF.keys() == ENTRIES.keys() - WITHOUT_PROGRAM


@pytest.mark.extended
@pytest.mark.parametrize("name", GROUP_OF)
def test_with_names_and_sites(answers, name):
    assert name in answers(GROUP_OF[name], True)


@pytest.mark.extended
@pytest.mark.parametrize("group", sorted(set(GROUP_OF.values())))
def test_no_known_leak_is_named_that_is_not_there(answers, group):
    named = [ENTRIES[name] for name in answers(group, True) if GROUP_OF.get(name) != group]
    assert [entry.name for entry in named if entry.origin == "known" and not entry.is_harmless] == []


@pytest.mark.extended
@pytest.mark.exhaustive
@pytest.mark.parametrize("name", sorted(GROUP_OF.keys() - NEED_THE_AGENT))
def test_with_plain_dumps(answers, name):
    assert name in answers(GROUP_OF[name], False)
