"""The server's data folders: the one in service, and those being built or left behind."""

import hashlib
import secrets
import shutil
import tempfile
from pathlib import Path

from heapgraph.database.managed.layout import USERNAME, Layout, write_private
from heapgraph.database.managed.locks import is_locked
from heapgraph.database.managed.processes import end_java

# In a store that has never answered a query. Such a store holds nothing, and may be torn.
_UNFINISHED = "unfinished"
_HASH_ROUNDS = 1024


def new_store(layout: Layout) -> Path:
    return Path(tempfile.mkdtemp(dir=layout.stores))


def put_in_service(layout: Layout, store: Path) -> None:
    link = layout.data.with_suffix(".new")
    link.unlink(missing_ok=True)
    link.symlink_to(store.relative_to(layout.root))
    link.replace(layout.data)


def prepare(layout: Layout) -> None:
    """Give a stopped server a whole store and a password."""
    if not layout.data.exists() or (layout.data / _UNFINISHED).exists():
        store = new_store(layout)
        (store / _UNFINISHED).touch()
        put_in_service(layout, store)
    if not layout.has_password():
        forget_accounts(layout)
        write_private(layout.password, secrets.token_hex(16))
    write_initial_password(layout.data, layout.read_password())


def mark_finished(layout: Layout) -> None:
    (layout.data / _UNFINISHED).unlink(missing_ok=True)


def system_folders(data: Path) -> list[Path]:
    """Neo4j's system database, which holds the accounts and none of the graph."""
    return [data / "databases" / "system", data / "transactions" / "system"]


def forget_accounts(layout: Layout) -> None:
    for folder in system_folders(layout.data):
        shutil.rmtree(folder, ignore_errors=True)


def write_initial_password(data: Path, password: str) -> None:
    """What `neo4j-admin dbms set-initial-password` writes. That takes the password as a process argument."""
    salt = secrets.token_bytes(32)
    digest = salt + password.encode()
    for _ in range(_HASH_ROUNDS):
        digest = hashlib.sha256(digest).digest()
    (data / "dbms").mkdir(parents=True, exist_ok=True)
    write_private(
        data / "dbms" / "auth.ini", f"{USERNAME}:SHA-256,{digest.hex()},{salt.hex()},{_HASH_ROUNDS}:\n"
    )


def sweep(layout: Layout) -> None:
    """Delete the stores that are neither in service nor being built. The caller holds the control lock."""
    for store in layout.spare_stores():
        if not is_locked(store):
            end_java(store, gently=False)
            shutil.rmtree(store, ignore_errors=True)
