from typing import cast

import typer

from heapgraph import Graph
from heapgraph.api.export import FORMATS, ExportFormat
from heapgraph.api.export import export as export_dump
from heapgraph.cli.options import MANAGING, DumpArgument, command
from heapgraph.cli.output import Output

app = typer.Typer()


@command(app, formats=FORMATS, rich_help_panel=MANAGING)
def export(graph: Graph, output: Output, dump: DumpArgument = None) -> None:
    """Write a dump as alienist's JSON or as an rbkit snapshot, for their viewers.

    Example: heapgraph export heap.hprof --format alienist -o heap.json
    """
    loaded = graph.dump(dump)
    with output.open() as file:
        export_dump(loaded, file, cast("ExportFormat", output.format))
