from pathlib import Path
from typing import Annotated

import typer

from heapgraph import Graph, UsageError
from heapgraph.cli.live_options import Attach, Via
from heapgraph.cli.options import command
from heapgraph.cli.output import Output
from heapgraph.cli.render.memory import memory_rows, memory_text


@command()
def memory(
    graph: Graph,
    output: Output,
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PID | DUMP...",
            help="A running process, dumps that the agent took of one, or a recording.",
        ),
    ] = None,
    in_process: Annotated[
        bool, typer.Option("--in-process", help="Do not fork the process. Malloc's lines may then be merged.")
    ] = False,
    attach: Attach = False,
    via: Via = None,
) -> None:
    """Split a process's RSS into Ruby's objects, native memory, fragmentation and the rest.

    A lone number is a pid, unless a file has that name.

    Example: heapgraph memory 4242
    """
    match targets:
        case [pid] if pid.isdecimal() and (via or not Path(pid).exists()):
            from heapgraph.api.live_memory import memory_of_pid

            report = memory_of_pid(int(pid), graph.progress, fork=not in_process, via=via, load_agent=attach)
            names = [f"process {pid}"]
        case _ if attach:
            raise UsageError(
                "--attach reaches a running process, so it needs a pid.", "Find it with: heapgraph ps"
            )
        case _:
            report = graph.memory(*targets or [], via=via)
            names = report.dumps
    output.emit(report, memory_rows(report, names), text=lambda: memory_text(report, names))
