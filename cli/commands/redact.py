from pathlib import Path
from typing import Annotated

import typer

from heapgraph import Progress, to_data
from heapgraph import redact as redact_files
from heapgraph.cli.options import TABULAR, ListingFormat, command
from heapgraph.cli.output import Output


@command()
def redact(
    progress: Progress,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="CRuby dumps, plain or compressed.")],
    target: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="FILE|FOLDER", help="Where the copies go; a folder for several."
        ),
    ],
    listing: ListingFormat = None,
) -> None:
    """Copy dumps without their string and symbol values, to attach to a bug report.

    Example: heapgraph redact 1.json 2.json 3.json -o public/
    """
    output = Output(TABULAR, listing, None)
    output.emit(to_data(redact_files(files, target, progress)))
    progress.note("The copies still name classes, methods, variables and source files.")
