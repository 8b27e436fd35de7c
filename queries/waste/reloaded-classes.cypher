// question: Which classes and modules exist several times under one name, as after code reloading?
// param: dump dump - The dump to look at.
// param: limit int = 20 - Rows to return.
// needs: objects
// returns: name, copies, retained_bytes, stale
// caveat: `stale` has the addresses of up to five copies that no constant names any more. Ask `heapgraph why` about one.
MATCH (copy:Object {dump: $dump})
WHERE copy.class IN ['Class', 'Module'] AND copy.type IN ['CLASS', 'MODULE'] AND copy.anonymous IS NULL AND copy.singleton IS NULL
WITH copy ORDER BY copy.retained_bytes DESC, copy.address
WITH copy.label AS name, collect(copy) AS found, sum(copy.retained_bytes) AS retained_bytes
WHERE size(found) > 1
RETURN name, size(found) AS copies, retained_bytes,
       [each IN found WHERE NOT each.reachable OR EXISTS { ()-[:OWNS]->(each) } | each.address][..5] AS stale
ORDER BY copies DESC, name
LIMIT $limit
