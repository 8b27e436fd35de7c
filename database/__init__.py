"""The graph schema, connections to Neo4j and the managed local server."""
