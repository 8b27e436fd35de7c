from typing import Annotated

import typer
from rich.console import Group

from heapgraph import Dump, Graph, Rows, UsageError
from heapgraph.api.housekeeping import drop_all
from heapgraph.cli.options import command, key_values
from heapgraph.cli.output import Output
from heapgraph.cli.render.fitting import fitted_table
from heapgraph.cli.render.layout import line
from heapgraph.cli.render.words import plural, size

_COLUMNS = [
    "name",
    "runtime",
    "objects",
    "bytes",
    "levels",
    "redacted",
    "partial",
    "tags",
    "loaded_at",
    "loaded_by",
    "source",
]
_SHOWN = ("name", "objects", "bytes", "levels", "tags", "source")


@command()
def load(
    graph: Graph,
    output: Output,
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Dump files, also gzip or zstd, or `-`.")
    ],
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="The dump's name. By default, the file's stem."),
    ] = None,
    tag: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Such as host=web1 or release=42.")
    ] = None,
) -> None:
    """Load dumps whole, every object and reference, for queries and Neo4j Browser.

    Example: heapgraph load heap.json.gz --name before --tag release=42
    """
    if name is not None and len(files) > 1:
        raise UsageError("--name fits one file only.", "Load the files one by one, or leave --name out.")
    tags = key_values(tag, "--tag")
    dumps = [graph.load(file, name=name, tags=tags).require() for file in files]
    rows = [
        {**row, "new": dump.is_new, "partial": dump.info.partial}
        for row, dump in zip(_rows(dumps), dumps, strict=True)
    ]
    output.emit(rows, text=lambda: Group(*(line(_loaded(dump)) for dump in dumps)))


@command()
def dumps(graph: Graph, output: Output) -> None:
    """List the loaded dumps.

    Example: heapgraph dumps
    """
    loaded = graph.dumps()
    shown = [{column: getattr(dump.info, column) for column in _SHOWN} for dump in loaded]
    second_names = graph.second_names()
    if second_names:
        shown = [row | {"second_names": second_names.get(row["name"], [])} for row in shown]
    output.emit(_rows(loaded), text=lambda: fitted_table(shown) if shown else line("No dump is loaded."))


@command()
def drop(
    graph: Graph,
    output: Output,
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME...", help="Loaded dumps.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Every dump; on a server that others share, every one of yours.")
    ] = False,
) -> None:
    """Remove dumps from the database. Their files stay.

    Example: heapgraph drop before
    """
    if bool(names) == everything:
        raise UsageError("Say which dumps to drop.", "Give either their names or --all.")
    if not names:
        dropped = drop_all(graph)
        summary = f"Dropped {plural(len(dropped), 'dump')}."
        output.emit(Rows([{"name": name} for name in dropped], ["name"]), text=lambda: line(summary))
        return
    namesakes = [[first, *second] for first, second in graph.second_names().items()]
    gone: list[str] = []
    for name in names:
        if name not in gone:
            graph.drop(name)
            gone += next((group for group in namesakes if name in group), [name])
    others = [name for name in gone if name not in names]
    also = f" The same content was also called {', '.join(others)}." if others else ""
    output.emit([{"name": name} for name in names], text=lambda: line(f"Dropped {', '.join(names)}.{also}"))


def _rows(dumps: list[Dump]) -> Rows:
    return Rows(
        [
            {**{column: getattr(dump.info, column) for column in _COLUMNS}, "tags": dump.tags}
            for dump in dumps
        ],
        _COLUMNS,
    )


def _loaded(dump: Dump) -> str:
    amount = f"{plural(dump.info.objects, 'object')}, {size(dump.info.bytes)}"
    if dump.is_new:
        return f"Loaded {dump.name}: {amount}."
    alias = f" Commands also accept {dump.label} for it; Cypher does not." if dump.label != dump.name else ""
    return f"Already loaded as {dump.name}: {amount}.{alias}"
