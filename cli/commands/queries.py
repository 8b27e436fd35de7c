import json
import sys
from typing import Annotated, Any

import typer

from heapgraph import Graph
from heapgraph.api.library import describe_queries, query_source
from heapgraph.cli.options import Parameters, command, key_values
from heapgraph.cli.output import Output
from heapgraph.cli.render.rows import as_table

app = typer.Typer()
_PANEL = "Ask in Cypher"


def _complete(incomplete: str) -> list[tuple[str, str]]:
    return [
        (row["name"], row["question"]) for row in describe_queries() if row["name"].startswith(incomplete)
    ]


_Dumps = Annotated[list[str] | None, typer.Argument(metavar="[DUMP]...", help="Files or loaded dumps.")]


@command(app, rich_help_panel=_PANEL)
def query(
    graph: Graph,
    output: Output,
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A query's name or file.", autocompletion=_complete)
    ],
    dumps: _Dumps = None,
    param: Parameters = None,
) -> None:
    """Run a query of the library.

    Example: heapgraph query referrers heap.json -p address=0x7f31c8a04e10
    """
    output.emit(graph.query(name, *dumps or [], **key_values(param, "-p")))


@command(app, rich_help_panel=_PANEL)
def queries(
    graph: Graph,
    output: Output,
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="A query to print.", autocompletion=_complete)
    ] = None,
    dumps: _Dumps = None,
    param: Parameters = None,
) -> None:
    """List the query library, or print one query ready to paste into Neo4j Browser.

    Example: heapgraph queries top-classes
    """
    rows = describe_queries(name)
    if name is None:
        output.emit(
            rows,
            text=lambda: as_table([{key: row[key] for key in ("topic", "name", "question")} for row in rows]),
        )
    else:
        source = query_source(graph, name, dumps or [], key_values(param, "-p"))
        output.emit([{**rows[0], "cypher": source}], text=lambda: source + "\n")


@command(app, rich_help_panel=_PANEL)
def cypher(
    graph: Graph,
    output: Output,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The query, or `-` for standard input.")],
    param: Parameters = None,
    write: Annotated[bool, typer.Option("--write", help="Allow it to change the database.")] = False,
) -> None:
    """Run your own Cypher. $dump is the dump you loaded last, unless -p sets it.

    Example: heapgraph cypher 'MATCH (c:Class {dump: $dump}) RETURN c.name, c.bytes LIMIT 5'
    """
    values = {
        key: value if key == "dump" else _typed(value) for key, value in key_values(param, "-p").items()
    }
    output.emit(graph.cypher(sys.stdin.read() if text == "-" else text, values, write=write))


def _typed(value: str) -> Any:
    """JSON where it is JSON, so that `-p limit=5` is a number; otherwise text."""
    try:
        return json.loads(value)
    except ValueError:
        return value
