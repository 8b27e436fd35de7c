"""The Neo4j that heapgraph runs for its user. Everything that needs it starts it unasked."""

from contextlib import closing

from heapgraph.api.redaction.guard import RedactionGuard
from heapgraph.api.store import Store
from heapgraph.common.progress import Progress
from heapgraph.database.managed import ManagedServer, ServerStatus

__all__ = ["ServerStatus", "server_status", "start_server", "stop_server"]


def start_server(progress: Progress | None = None) -> ServerStatus:
    """Start the managed server, downloading it first if need be, and wait until it and its Browser answer."""
    server = ManagedServer(progress=progress)
    with server.in_use():
        server.start_browser()
        with closing(Store(None, progress or Progress(), RedactionGuard(False))) as store:
            if store.has_pending_dumps():
                store.dumps()  # which writes them, for other programs that connect
        return server.status()


def stop_server() -> bool:
    """Stop the managed server, and say whether it was running. Loaded dumps are kept."""
    return ManagedServer().stop()


def server_status() -> ServerStatus:
    """Describe the managed server without starting or downloading anything."""
    return ManagedServer().status()
