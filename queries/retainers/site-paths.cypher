// question: By which distinct paths are the objects from one line held?
// param: dump dump - The dump to look at.
// param: site site - `file:line`; the file's folders may be left out.
// param: limit int = 10 - Paths to return.
// needs: objects, roots, tracing
// returns: class, objects, bytes, path
// caveat: Each path leads to the object that retains most; the others differ from it only in indexes and keys.
WITH COLLECT {
  MATCH (location:Location {dump: $dump})
  WHERE location.id IS NOT NULL AND '/' + location.label ENDS WITH '/' + $site RETURN location.id
} AS locations
MATCH (made:Object {dump: $dump})
WHERE made.address IS NOT NULL AND made.location IN locations
WITH made.route AS route, made.class AS class, count(*) AS objects, sum(made.bytes) AS bytes,
     max([made.retained_bytes, made.address])[1] AS address
ORDER BY bytes DESC, address
LIMIT $limit
MATCH path = (start)-[:OWNS*0..2000]->(:Object {dump: $dump, address: address})
WHERE NOT ()-[:OWNS]->(start)
RETURN class, objects, bytes, path
ORDER BY bytes DESC, address
