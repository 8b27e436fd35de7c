"""What must hold for every query of the library."""

import functools
import re
from dataclasses import replace
from pathlib import Path

import pytest

from heapgraph.api.library import Examples
from heapgraph.database import schema
from heapgraph.queries import catalog
from heapgraph.queries.parameters import used_in
from support.outside import PROJECT

FILES = sorted((PROJECT / "queries").glob("*/*.cypher"))
# These are the parts of one command each, and are tested through it.
TESTED_BY_COMMAND = ("leaks", "pictures", "flamegraphs", "whatif")
PROPERTIES = {
    name for entry in (*schema.LABELS.values(), *schema.RELATIONSHIPS.values()) for name in entry.properties
}
# Operators that read every object of every dump, or list paths of any length.
RUNAWAY = re.compile(
    rf"AllNodesScan|AllRelationshipsScan|RelationshipTypeScan|Scan.*[:&]Object\b|Scan.*:{schema.MARKER}$"
    r"|VarLengthExpand\((All|Into)\).*\*(\d+\.\.)?\]"
)


@pytest.fixture(params=FILES, ids=lambda path: path.stem)
def query(request):
    return catalog.find(request.param.stem)


@pytest.fixture(scope="module")
def profiled(server, series):
    """Runs a query once, as it would be pasted."""

    @functools.cache
    def run(name):
        query = catalog.find(name)
        slots = [parameter.type for parameter in query.parameters if parameter.type in ("dump", "dumps")]
        dumps = series.dumps if "dumps" in slots else series.dumps[len(series.dumps) - len(slots) :]
        # The series is built by hand, without these. They do not change the plan.
        query = replace(query, needs=query.needs - {"superclasses", "keys", "gems"})
        text = Examples(server._store, dumps).runnable(query, {})
        return server.database.connect().execute_query(f"PROFILE {text}", routing_="r")

    return run


def code(query):
    return re.sub(r"//.*|'[^']*'", "", query.cypher)


def operators(plan):
    yield f"{plan['operatorType']} {plan['args'].get('Details', '')}"
    for child in plan.get("children", []):
        yield from operators(child)


def test_names_are_distinct_and_plain():
    names = [path.stem for path in FILES]
    assert len(set(names)) == len(names) > 40
    assert all(re.fullmatch(r"[a-z]+(-[a-z]+)*", name) for name in names)


def test_the_header_is_complete(query):
    assert query.question
    assert query.needs
    assert query.returns
    assert all(parameter.description for parameter in query.parameters)
    assert {parameter.name for parameter in query.parameters} == used_in(query.cypher)


def test_it_is_bounded(query):
    assert re.search(r"\bLIMIT (\$limit|1)\b", code(query))


def test_it_uses_only_the_graph_model(query):
    text = code(query)
    labels = re.findall(r"[(\w]:([A-Z_]\w*(?:[:|][A-Z_]\w*)*)", text) + re.findall(r"\[:([\w|]+)", text)
    assert set(re.split("[:|]", ":".join(labels))) - {""} <= {
        *schema.LABELS,
        *schema.RELATIONSHIPS,
        schema.MARKER,
    }
    # A key that the query itself puts into a map may be read back.
    in_patterns = re.findall(r"[(\[]\w*(?::[\w:|]+)? \{(.*?)\}[)\]]", text)
    matched = {key for pattern in in_patterns for key in re.findall(r"(?:^|, )(\w+): ", pattern)}
    own_keys = set(re.findall(r"(\w+): ", text)) - matched
    read = set(re.findall(r"(?<!\.)\.([a-z_]+)", text))
    assert (read - own_keys) | matched <= PROPERTIES


def test_a_match_by_label_alone_is_limited_to_our_nodes(query):
    outline = "|".join(name for name, label in schema.LABELS.items() if label.level == "outline")
    assert not re.search(rf"MATCH \(\w*:(?!OwnerPath)({outline})( \{{[^}}]*\}})?\)(?!<?-)", code(query))


def test_it_has_an_answer_test(query):
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    hunts = "".join(path.read_text() for path in (PROJECT / "tests").rglob("test_hunt*.py"))
    if f"def test_{query.name.replace('-', '_')}(" not in tests and f'"query", "{query.name}"' not in hunts:
        assert query.topic in TESTED_BY_COMMAND
        users = "".join(path.read_text() for path in (PROJECT / "api").rglob("*.py"))
        assert f'"{query.name}"' in users
        assert list((PROJECT / "tests").glob(f"*/{query.topic}/test_*.py"))


def test_it_runs_when_pasted_only_reads_and_returns_what_it_says(profiled, query):
    ran = profiled(query.name)
    assert not used_in(ran.summary.query)
    assert tuple(ran.keys) == query.returns
    assert ran.summary.query_type == "r"
    assert not [operator for operator in operators(ran.summary.profile) if RUNAWAY.search(operator)]


def test_it_reads_a_whole_dump_only_if_it_says_so(profiled, query):
    plan = "\n".join(operators(profiled(query.name).summary.profile))
    assert "ValueHashJoin" not in plan
    assert "address IS NOT NULL" in query.cypher or "address IS NOT NULL" not in plan


def test_every_index_serves_some_query(profiled):
    plans = "\n".join(each for path in FILES for each in operators(profiled(path.stem).summary.profile))
    seeks = re.findall(r"NodeIndexSeek.* INDEX \S+:(\w+)\((.*?)\)", plans)
    assert {(label, *keys.split(", ")) for label, keys in seeks} == set(schema.INDEXES.values())


@pytest.mark.parametrize(
    ("rule", "users"),
    [
        (
            r"twin\.type = .*? END",
            "freed-objects kept-objects new-objects object-turnover surviving-objects",
        ),
        (
            r"WITH \*, NOT \(coalesce.*? AS pair",
            "freed-objects kept-objects new-objects object-turnover surviving-objects",
        ),
        (r"WITH pair, CASE .*? AS moved", "freed-objects kept-objects new-objects surviving-objects"),
    ],
    ids=["identity", "tracing", "compaction"],
)
def test_the_rules_for_following_objects_are_the_same_in_each_query(rule, users):
    """Each file spells them out, so that it can be read and pasted by itself."""
    texts = [" ".join(code(catalog.find(name)).split()) for name in users.split()]
    assert len({re.search(rule, text)[0] for text in texts}) == 1
