"""These fail when Neo4j or its driver changes what database/driver_internals.py relies on."""

import subprocess
import sys

from neo4j import _optional_deps

from heapgraph.database.driver_internals import transaction_number

WITH_THE_STUB = """
import sys
from heapgraph.database.driver_internals import skip_optional_imports
skip_optional_imports()
import neo4j
print(*sorted(name for name in vars(sys.modules["neo4j._optional_deps"]) if not name.startswith("_")))
print(*{"numpy", "pandas", "pyarrow"} & set(sys.modules))
"""


def test_the_stub_has_every_name_of_the_real_module_and_spares_the_imports():
    printed = subprocess.run(
        [sys.executable, "-c", WITH_THE_STUB], capture_output=True, text=True, check=True
    )
    assert printed.stdout.splitlines() == [" ".join(sorted(_optional_deps.__all__)), ""]


def test_bookmarks_count_commits_in_one_byte_and_in_several(graph):
    database = graph.database
    database.write("MATCH (n:Nothing) SET n.name = 1")  # the first use of a name is a commit of its own
    database.write("CREATE (n:Nothing {name: 1})")
    first = database.last_transaction()
    for _ in range(130):
        database.write("MATCH (n:Nothing) SET n.name = n.name + 1")
    last = database.last_transaction()
    database.write("MATCH (n:Nothing) DELETE n")
    assert last == first + 130


def test_a_bookmark_of_another_form_gives_no_number():
    assert transaction_number(["FB:c29tZXRoaW5nIGVsc2U="]) is None
