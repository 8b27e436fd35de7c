"""Where a command's result goes, and in which format."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from rich.console import Console, Group, RenderableType

from heapgraph.cli.render import partial
from heapgraph.cli.render.fitting import fitted_table
from heapgraph.cli.render.layout import line
from heapgraph.cli.render.rows import as_csv, as_json
from heapgraph.common.errors import HeapgraphError, UsageError
from heapgraph.common.private_files import open_private, replacing
from heapgraph.common.rows import Row

Rendered = RenderableType | bytes

_BY_EXTENSION = {"txt": "text", "gv": "dot", "md": "markdown", "htm": "html"}
_BY_ENDING = {".speedscope.json": "speedscope", ".pb.gz": "pprof"}
_BINARY = ("png", "rbkit", "pprof")
_UNWRAPPED = 10_000  # columns, so that `grep` finds a path on one line


class Output:
    def __init__(self, formats: Sequence[str], chosen: str | None, path: Path | None) -> None:
        """The first of `formats` is the default. Mistakes are refused here, before any work is done."""
        self.path = None if str(path) == "-" else path
        self.partial_dumps: set[str] = set()  # behind the result; a saved answer says so itself
        self.format = chosen or self._implied(formats)
        if self.format not in formats:
            raise UsageError(
                f"This command has no format {self.format}.", f"Pass --format {'|'.join(formats)}."
            )
        if self.format in _BINARY and self.is_terminal:
            raise UsageError(f"A terminal cannot show {self.format}.", f"Pass -o FILE.{self.format}.")
        if self.path and (self.path.is_dir() or not self.path.parent.is_dir()):
            raise UsageError(f"Cannot write {self.path}.", "Give -o a file in a folder that exists.")

    def emit(
        self, result: Any, rows: Sequence[Row] | None = None, **renderers: Callable[[], Rendered]
    ) -> None:
        """Write `result` as JSON, `rows` as CSV or a table, or what the chosen format's renderer returns.

        `rows` defaults to `result`. A `str` or `bytes` is written as it is; anything else goes through rich.
        """
        table = result if rows is None else rows
        defaults = {
            "json": lambda: as_json(partial.marked_data(result) if self.partial_dumps else result),
            "csv": lambda: as_csv(partial.marked_rows(table) if self.partial_dumps else table),
            "text": lambda: fitted_table(table),
        }
        rendered = (renderers.get(self.format) or defaults[self.format])()
        # Add the notes to saved text only: a terminal has shown them, and plain strings are read by programs.
        if (
            self.notes
            and self.format == "text"
            and not (self.is_terminal or isinstance(rendered, str | bytes))
        ):
            rendered = Group(rendered, *map(line, self.notes))
        if not isinstance(rendered, str | bytes):
            if self.is_terminal:
                Console().print(rendered)
                return
            console = Console(width=int(os.environ.get("COLUMNS") or _UNWRAPPED), force_terminal=False)
            with console.capture() as captured:
                console.print(rendered)
            rendered = "".join(text.rstrip() + "\n" for text in captured.get().splitlines())
        with self.open() as file:
            file.write(rendered.encode() if isinstance(rendered, str) else rendered)

    @property
    def notes(self) -> list[str]:
        return partial.notes(self.partial_dumps)

    @property
    def is_terminal(self) -> bool:
        return self.path is None and sys.stdout.isatty()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """A file appears whole or not at all, and only its owner can read it: results quote the dump."""
        if self.path is None:
            yield sys.stdout.buffer
            sys.stdout.flush()
            return
        is_device = self.path.exists() and not self.path.is_file()
        try:
            with open_private(self.path) if is_device else replacing(self.path.resolve()) as file:
                yield file
        except OSError as error:
            raise HeapgraphError(
                f"Cannot write {self.path}: {error.strerror}.", "Choose another -o."
            ) from None

    def _implied(self, formats: Sequence[str]) -> str:
        name = self.path.name.lower() if self.path else ""
        for ending, implied in _BY_ENDING.items():
            if name.endswith(ending) and implied in formats:
                return implied
        extension = name.rpartition(".")[2] if "." in name else ""
        implied = _BY_EXTENSION.get(extension, extension)
        is_known = implied in (*formats, "svg", "png", "html", "csv", "dot", "pdf")
        return implied if is_known else formats[0]
