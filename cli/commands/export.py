from typing import cast, get_args

from heapgraph import Graph
from heapgraph.api.export import ExportFormat
from heapgraph.cli.options import DumpArgument, command
from heapgraph.cli.output import Output


@command(formats=get_args(ExportFormat))
def export(graph: Graph, output: Output, dump: DumpArgument = None) -> None:
    """Write a dump as alienist's JSON or as an rbkit snapshot, for their viewers.

    Example: heapgraph export heap.hprof --format alienist -o heap.json
    """
    loaded = graph.dump(dump)
    with output.open() as file:
        loaded.export(file, cast("ExportFormat", output.format))
