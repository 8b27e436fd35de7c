// question: What does this object alone keep alive, one level down?
// param: dump dump - The dump to look at.
// param: address address - The object.
// param: limit int = 20 - Rows to return.
// needs: objects, roots
// returns: address, retained_bytes, retained_objects, path
// caveat: It need not refer to a child directly: every path to the child passes through it.
MATCH path = (:Object {dump: $dump, address: $address})-[:DOMINATES]->(child)
RETURN child.address AS address, child.retained_bytes AS retained_bytes, child.retained_objects AS retained_objects, path
ORDER BY retained_bytes DESC, address
LIMIT $limit
