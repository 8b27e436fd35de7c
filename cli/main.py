"""The `heapgraph` program."""

import gc
from typing import Annotated

import typer

from heapgraph.cli.commands import (
    browser,
    db,
    diff,
    dumps,
    export,
    flamegraph,
    hunt,
    leaks,
    live,
    live_watch,
    memory,
    objects,
    queries,
    redact,
    report,
    run,
    walk,
    whatif,
)
from heapgraph.cli.help import CommandHelp, GroupHelp
from heapgraph.cli.options import Uri
from heapgraph.database.driver_internals import skip_optional_imports

app = typer.Typer(
    name="heapgraph",
    cls=GroupHelp,
    rich_markup_mode=None,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # a pretty traceback would print locals, and so passwords and dump values
    context_settings={"help_option_names": ["-h", "--help"]},
)
_MANAGING = "Files and the database"
# In the order of the help.
_COMMANDS = {
    "Everyday commands": (
        hunt.hunt,
        leaks.leaks,
        objects.why,
        objects.top,
        diff.diff,
        flamegraph.flamegraph,
        live.capture,
        dumps.load,
        queries.query,
        browser.browser,
    ),
    "More about dumps": (
        report.report,
        memory.memory,
        objects.summary,
        objects.show,
        walk.walk,
        whatif.whatif,
        queries.queries,
        queries.cypher,
    ),
    "More about live processes": (run.run, live.ps, live_watch.watch, live.trace, live.agent),
    _MANAGING: (dumps.dumps, dumps.drop, redact.redact, export.export),
}
for _heading, _commands in _COMMANDS.items():
    for _command in _commands:
        # Flags after the name of the program that `run` starts are that program's.
        _settings = {"allow_interspersed_args": _command is not run.run}
        app.command(cls=CommandHelp, rich_help_panel=_heading, context_settings=_settings)(_command)
app.add_typer(db.db, name="db", rich_help_panel=_MANAGING)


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
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find what a Ruby process keeps, who keeps it and which line to change.

    Example: heapgraph hunt -- bundle exec puma
    """
    context.obj = uri


def main() -> None:
    # A command makes many small objects and few cycles; the collector's default threshold costs a tenth of its time.
    gc.set_threshold(1_000_000)
    skip_optional_imports()
    try:
        app(prog_name="heapgraph")
    finally:
        gc.freeze()  # spares a last collection over everything that numba has built
