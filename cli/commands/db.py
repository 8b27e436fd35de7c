from dataclasses import asdict
from pathlib import Path

import typer
from rich.console import Group, RenderableType

from heapgraph import server_status, start_server, stop_server
from heapgraph.api.server import ServerStatus
from heapgraph.cli.help import CommandHelp, GroupHelp
from heapgraph.cli.options import command
from heapgraph.cli.output import Output
from heapgraph.cli.render.layout import fields, line
from heapgraph.cli.render.words import size
from heapgraph.common.progress import Progress

db = typer.Typer(
    cls=GroupHelp,
    help="Control the local Neo4j that other commands start for you. --uri has no bearing on it.\n\n"
    "Example: heapgraph db status",
    no_args_is_help=True,
)


@db.command(cls=CommandHelp)
@command()
def start(output: Output, progress: Progress) -> None:
    """Start the local Neo4j, downloading it first if need be.

    Example: heapgraph db start
    """
    _emit(output, start_server(progress))


@db.command(cls=CommandHelp)
@command()
def stop(output: Output) -> None:
    """Stop the local Neo4j. Loaded dumps are kept.

    Example: heapgraph db stop
    """
    result = {"stopped": stop_server()}
    words = "Stopped Neo4j." if result["stopped"] else "Neo4j was not running."
    output.emit(result, [result], text=lambda: line(words))


@db.command(cls=CommandHelp)
@command()
def status(output: Output) -> None:
    """Show whether the local Neo4j runs, how to reach it and where its files are.

    Example: heapgraph db status --format json
    """
    _emit(output, server_status())


def _emit(output: Output, server: ServerStatus) -> None:
    row = {key: str(value) if isinstance(value, Path) else value for key, value in asdict(server).items()}
    output.emit(row, [row], text=lambda: _describe(server))


def _describe(server: ServerStatus) -> RenderableType:
    rows = {}
    if server.running:
        rows = {
            "uri": f"{server.uri}",
            "browser": f"{server.browser_url}",
            "login": f"{server.username}, with the password in {server.password_file}",
            "memory": f"{size(server.memory_bytes or 0)} in use; "
            f"heap and page cache may grow to {size(server.memory_limit_bytes or 0)}",
        }
    rows["store"] = f"{size(server.store_bytes)} in {server.home}"
    rows["logs"] = str(server.log_folder)
    state = f"running as process {server.pid}" if server.running else "stopped"
    return Group(line(f"Neo4j {server.version} is {state}."), fields((k, line(v)) for k, v in rows.items()))
