// question: By which paths are the objects that retain most held?
// param: dump dump - The dump to look at.
// param: limit int = 15 - Paths to return.
// needs: objects, roots
// returns: retained_bytes, path
// caveat: Leaves out named classes, which start paths, and what only the VM's own tables hold.
MATCH (retainer:Retainer:_Heapgraph {dump: $dump})
// Without this step Neo4j may read all objects for a join.
WITH retainer.address AS address
MATCH path = (start)-[:OWNS*1..2000]->(object:Object {dump: $dump, address: address})
WHERE NOT ()-[:OWNS]->(start) AND object.internal IS NULL
  AND (NOT coalesce(start.kind, '') IN ['VM table', 'C global'] OR any(step IN nodes(path) WHERE step.class = 'Thread'))
RETURN object.retained_bytes AS retained_bytes, path
ORDER BY retained_bytes DESC, address
LIMIT $limit
