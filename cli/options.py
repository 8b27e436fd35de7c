"""The options that commands share, and the one place that turns errors into exit codes."""

import functools
import inspect
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from heapgraph import Graph
from heapgraph.api.graph import DEFAULT_TIMEOUT
from heapgraph.cli.durations import parse_timeout
from heapgraph.cli.output import Output
from heapgraph.cli.terminal import TerminalProgress
from heapgraph.common.errors import HeapgraphError, UsageError
from heapgraph.common.sizes import parse_size

FAILED, USAGE, LEAK_FOUND = 1, 2, 3
TABULAR = ("text", "json", "csv")
_DATABASE = "Database and loading"  # a heading of the help


def limit_option(explanation: str) -> Any:
    return typer.Option("--limit", "-n", min=1, metavar="COUNT", help=explanation)


def format_option(formats: tuple[str, ...], subject: str = "") -> Any:
    explanation = subject + ", ".join(formats)
    return typer.Option("--format", "-f", metavar="FORMAT", help=explanation, autocompletion=lambda: formats)


DumpArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="[DUMP]",
        help="A dump file, `-` or a loaded dump's name. By default, the one whose file you gave last.",
    ),
]
DumpSeries = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="DUMP...",
        help="Files or loaded dumps of one process, oldest first, or the folder of a hunt or a recording.",
    ),
]
Limit = Annotated[int, limit_option("How many to show.")]
# For a command whose -o names the files that it makes.
ListingFormat = Annotated[str | None, format_option(TABULAR, "For the list of files: ")]
Parameters = Annotated[
    list[str] | None, typer.Option("--param", "-p", metavar="KEY=VALUE", help="A query parameter.")
]
Uri = Annotated[
    str | None,
    typer.Option(
        "--uri",
        metavar="URI",
        help="Use this Neo4j, not the managed one. Also NEO4J_URI, with NEO4J_USERNAME and NEO4J_PASSWORD.",
        rich_help_panel=_DATABASE,
    ),
]
_Redact = Annotated[
    bool | None,
    typer.Option(
        "--redact/--no-redact",
        help="Leave string values out of what is loaded and shown. On by default for a server on another "
        "machine. Also HEAPGRAPH_REDACT.",
        rich_help_panel=_DATABASE,
    ),
]
_AllowTruncated = Annotated[
    bool,
    typer.Option(
        "--allow-truncated", help="Load what there is of a file that was cut.", rich_help_panel=_DATABASE
    ),
]
_Memory = Annotated[
    str | None,
    typer.Option(
        "--memory", metavar="SIZE", help="The loader's memory budget, such as 2GB.", rich_help_panel=_DATABASE
    ),
]
_Timeout = Annotated[
    float,
    typer.Option(
        "--timeout",
        parser=parse_timeout,
        metavar="TIME",
        help="The limit for each query, such as 90s or 5m; 0 for none.",
        rich_help_panel=_DATABASE,
    ),
]
_OutputFile = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write here; the extension implies the format."),
]
_GRAPH_OPTIONS: dict[str, tuple[Any, Any]] = {
    "uri": (Uri, None),
    "redact": (_Redact, None),
    "allow_truncated": (_AllowTruncated, False),
    "memory": (_Memory, None),
    "timeout": (_Timeout, DEFAULT_TIMEOUT),
}

Command = Callable[..., None]


def command(formats: tuple[str, ...] = TABULAR) -> Callable[[Command], Command]:
    """Add the shared options, which typer can only read from a signature. These parameters are filled in:

    - `graph`: a `Graph`, with --uri, --redact, --allow-truncated, --memory and --timeout
    - `output`: an `Output`, with --format (the first of `formats` by default) and -o
    - `progress`: the `Progress` of the terminal
    """

    def with_shared_options(function: Command) -> Command:
        own = dict(inspect.signature(function).parameters)
        wanted = {key for key in ("graph", "output", "progress") if own.pop(key, None)}
        added: dict[str, tuple[Any, Any]] = {"_context": (typer.Context, None)}
        if "output" in wanted:
            choice = format_option(formats)
            added |= {"_format": (Annotated[str | None, choice], None), "_file": (_OutputFile, None)}
        if "graph" in wanted:
            added |= _GRAPH_OPTIONS

        @functools.wraps(function)
        def run(**arguments: Any) -> None:
            shared = {key: arguments.pop(key) for key in added}
            progress = TerminalProgress()
            try:
                with ExitStack() as stack:
                    stack.callback(progress.close)
                    if "progress" in wanted:
                        arguments["progress"] = progress
                    if "output" in wanted:
                        arguments["output"] = Output(formats, shared["_format"], shared["_file"])
                    if "graph" in wanted:
                        options = {key: shared[key] for key in _GRAPH_OPTIONS}
                        options["memory"] = options["memory"] and parse_size(options["memory"], "--memory")
                        options["uri"] = options["uri"] or shared["_context"].obj
                        arguments["graph"] = stack.enter_context(Graph(**options, progress=progress))
                    if {"graph", "output"} <= wanted:
                        arguments["output"].partial_dumps = arguments["graph"].partial_dumps
                    function(**arguments)
            except HeapgraphError as error:
                progress.fail(error)
                raise typer.Exit(USAGE if isinstance(error, UsageError) else FAILED) from None

        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = [each.replace(kind=keyword) for each in own.values()]
        parameters += [
            inspect.Parameter(key, keyword, annotation=kind, default=value)
            for key, (kind, value) in added.items()
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return with_shared_options


def key_values(pairs: list[str] | None, flag: str) -> dict[str, str]:
    for pair in pairs or []:
        if "=" not in pair[1:]:
            raise UsageError(f"{flag} {pair} has no value.", f"Write it as {flag} key=value.")
    return dict(pair.split("=", 1) for pair in pairs or [])
