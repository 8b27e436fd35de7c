import json
import re
import runpy

import pytest

from support.outside import PROJECT

DOCS = PROJECT / "docs" / "reference"


def cypher_in(page):
    return re.findall(r"```cypher\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["commands.md", "graph-model.md", "queries.md", "remedies.md"])
def test_the_reference_is_up_to_date(page):
    pages = runpy.run_path(str(PROJECT / "scripts" / "generate_docs.py"))["pages"]()
    assert (DOCS / page).read_text("utf-8") == pages[DOCS / page], "run: python scripts/generate_docs.py"


def test_the_worked_examples_give_the_answers_shown(graph, examples):
    dump = graph.load(examples[2])
    worked = cypher_in("graph-model.md")
    assert worked
    for text in worked:
        rows = graph.cypher(text, {"dump": dump.name})
        assert [list(row.values()) for row in rows] == json.loads(text.rpartition("//")[2]), text


def test_the_example_of_a_users_query_runs(graph, examples, tmp_path):
    file = tmp_path / "mine.cypher"
    file.write_text(*cypher_in("queries.md"))
    assert graph.query(str(file), examples[2], **{"class": "Cart"}) == [{"objects": 1500}]
