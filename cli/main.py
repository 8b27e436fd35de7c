"""The `heapgraph` program."""

import gc
import importlib
import pkgutil
from typing import Annotated

import typer

from heapgraph.cli import commands
from heapgraph.cli.options import Uri

app = typer.Typer(
    name="heapgraph",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # a pretty traceback would print locals, and so passwords and dump values
    context_settings={"help_option_names": ["-h", "--help"]},
)
# The help lists its panels in the order of their first commands.
_FIRST = ("leaks", "objects", "run", "queries", "dumps")
for _name in dict.fromkeys([*_FIRST, *(module.name for module in pkgutil.iter_modules(commands.__path__))]):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{_name}").app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"heapgraph {version('heapgraph')}")
        raise typer.Exit


@app.callback()
def _common(
    context: typer.Context,
    uri: Uri = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find what a Ruby process keeps, who keeps it and which line to change.

    Example: heapgraph leaks 1.json 2.json 3.json
    """
    context.obj = uri


def main() -> None:
    # Loading makes many small objects and no cycles; the collector's default pace costs a tenth of the time.
    gc.set_threshold(100_000)
    app(prog_name="heapgraph")
