"""The two places where heapgraph relies on what Neo4j and its driver do not promise.

tests/database/test_driver_internals.py fails when either changes.
"""

import base64
import re
import sys
from collections.abc import Iterable
from types import ModuleType

# A bookmark is PackStream: a database's id, then an integer that is one byte long or has its width before it.
_BOOKMARK = re.compile(rb"\x91\xcc\x10.{16}[\xc9-\xcb]?(.{1,8})\x90", re.DOTALL)


def transaction_number(bookmarks: Iterable[str]) -> int | None:
    """The latest commit that the bookmarks name, or None if their form is unknown.

    Community edition shows this number nowhere else. Without it heapgraph never uses the bulk importer.
    """
    found = (_BOOKMARK.fullmatch(base64.b64decode(text.removeprefix("FB:"))) for text in bookmarks)
    return max((int.from_bytes(match[1]) for match in found if match), default=None)


def skip_optional_imports() -> None:
    """Keep the driver from importing numpy, pandas and pyarrow, which takes longer than most questions.

    It then refuses their types as parameters, so this is for the command line, not for a user's program.
    """
    stub = ModuleType("neo4j._optional_deps")
    vars(stub).update(np=None, pd=None, pa=None, pa_compute=None)
    sys.modules.setdefault(stub.__name__, stub)
