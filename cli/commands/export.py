from typing import cast, get_args

from heapgraph import Graph
from heapgraph.api.export import ExportFormat
from heapgraph.cli.options import DumpArgument, command
from heapgraph.cli.output import Output


@command(formats=get_args(ExportFormat))
def export(graph: Graph, output: Output, dump: DumpArgument = None) -> None:
    """Write a dump for another viewer: Chrome's memory panel and memlab, alienist's or rbkit's.

    Example: heapgraph export heap.json -o heap.heapsnapshot
    """
    loaded = graph.dump(dump)
    with output.open() as file:
        loaded.export(file, cast("ExportFormat", output.format))
