"""Joins the gem's source into the single file that `heapgraph agent` names: python scripts/build_agent.py"""

import os
import re
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
ENTRY = PROJECT / "agent" / "lib" / "heapgraph.rb"
BUILT = PROJECT / "capture" / "ruby" / "heapgraph_agent.rb"
MAGIC_COMMENT = "# frozen_string_literal: true\n\n"
NOTICE = "# Built from the source of the heapgraph gem. Make changes there.\n\n"


def build() -> None:
    """The file is replaced in one step, since a running test may be loading it."""
    temporary = BUILT.with_suffix(f".{os.getpid()}")
    temporary.write_text(MAGIC_COMMENT + NOTICE + _inlined(ENTRY), "utf-8")
    temporary.replace(BUILT)


def _inlined(file: Path) -> str:
    """The file, with each part in the place of the line that requires it."""
    return re.sub(
        r'(?m)^require_relative "([\w/]+)"\n+',
        lambda line: _inlined(file.parent / f"{line[1]}.rb").rstrip() + "\n\n",
        file.read_text("utf-8").removeprefix(MAGIC_COMMENT),
    )


if __name__ == "__main__":
    build()
