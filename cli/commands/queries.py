import json
import sys
from typing import Annotated, Any

import typer

from heapgraph import Graph, describe_queries, query_file
from heapgraph.cli.options import TABULAR, Parameters, command, key_values, limit_option
from heapgraph.cli.output import Output
from heapgraph.cli.render.fitting import fitted_table
from heapgraph.cli.render.pictures import FORMATS, picture_renderers
from heapgraph.common.errors import UsageError


def complete_query(incomplete: str) -> list[tuple[str, str]]:
    return [
        (row["name"], row["question"]) for row in describe_queries() if row["name"].startswith(incomplete)
    ]


Dumps = Annotated[list[str] | None, typer.Argument(metavar="[DUMP]...", help="Files or loaded dumps.")]


@command(formats=(*TABULAR, *FORMATS))
def query(
    graph: Graph,
    output: Output,
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A query's name or file.", autocompletion=complete_query)
    ],
    dumps: Dumps = None,
    param: Parameters = None,
    limit: Annotated[int | None, limit_option("How many rows; the same as -p limit=COUNT.")] = None,
) -> None:
    """Run a query of the library. A query that returns paths can be drawn.

    Example: heapgraph query referrers heap.json -p address=0x7f31c8a04e10
    """
    values = key_values(param, "-p") | ({"limit": str(limit)} if limit else {})
    rows = graph.query(name, *dumps or [], **values)
    output.emit(rows, **picture_renderers(rows, output.notes))


@command()
def queries(
    graph: Graph,
    output: Output,
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="A query to print.", autocompletion=complete_query)
    ] = None,
    dumps: Dumps = None,
    param: Parameters = None,
    source: Annotated[
        bool, typer.Option("--source", help="Print it as a file to copy, with its $parameters in place.")
    ] = False,
) -> None:
    """List the query library, or print one query ready to paste into Neo4j Browser.

    Example: heapgraph queries top-classes
    """
    if source and (name is None or dumps or param):
        raise UsageError(
            "--source takes a query's name and no values.", "Run: heapgraph queries NAME --source"
        )
    rows = describe_queries(name, graph.progress)
    if name is None:
        output.emit(
            rows,
            text=lambda: fitted_table(
                [{key: row[key] for key in ("topic", "name", "question")} for row in rows]
            ),
        )
    else:
        text = (
            query_file(name) if source else graph.query_example(name, *dumps or [], **key_values(param, "-p"))
        )
        output.emit([{**rows[0], "cypher": text}], text=lambda: text + "\n")


@command(formats=(*TABULAR, *FORMATS))
def cypher(
    graph: Graph,
    output: Output,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The query, or `-` for standard input.")],
    param: Parameters = None,
    write: Annotated[bool, typer.Option("--write", help="Allow it to change the database.")] = False,
) -> None:
    """Run your own Cypher. $dump is the dump whose file you gave last, unless -p sets it.

    A query that can reach objects first loads those of the dumps that it names, or else of the last dump.

    Example: heapgraph cypher 'MATCH (c:Class {dump: $dump}) RETURN c.name, c.bytes LIMIT 5'
    """
    values = {
        key: value if key == "dump" else _typed(value) for key, value in key_values(param, "-p").items()
    }
    rows = graph.cypher(sys.stdin.read() if text == "-" else text, values, write=write)
    output.emit(rows, **picture_renderers(rows, output.notes))


def _typed(value: str) -> Any:
    """JSON where it is JSON, so that `-p limit=5` is a number; otherwise text."""
    try:
        return json.loads(value)
    except ValueError:
        return value
