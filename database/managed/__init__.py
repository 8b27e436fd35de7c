"""The Neo4j that heapgraph downloads, starts and stops for its user."""

from heapgraph.database.managed.server import Endpoint, ManagedServer, ServerStatus

__all__ = ["Endpoint", "ManagedServer", "ServerStatus"]
