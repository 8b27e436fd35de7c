// question: Where do few holders keep many objects, or one very large one?
// param: dump dump - The dump to look at.
// param: limit int = 10 - Rows to return.
// needs: outline, roots
// returns: key, path, class, origin, grows_by, objects, bytes, still_arriving, ancestors, addresses, owner_path, owner_addresses
// caveat: Large is not leaking. Where tracing shows objects arriving in many GC runs up to the dump, they rank higher.
MATCH (dump:Dump:_Heapgraph {name: $dump})
MATCH (path:OwnerPath {dump: $dump}) WHERE path.key IS NOT NULL AND path.total_bytes >= 16384
// DISTINCT keeps Neo4j from testing the rest on the many small paths.
WITH DISTINCT dump, path
MATCH (owner)-[:HOLDS]->(path)
WHERE path.start <> 'unreachable' AND path.origin <> 'vm'
  AND NOT (path.start IN ['VM table', 'C global', 'machine stack'] AND NOT path.text STARTS WITH 'Thread')
WITH dump, owner, path, CASE
  WHEN path.widest >= 10 OR path.instances >= 10 * owner.instances AND path.instances >= 10 AND path.widest > 1 THEN 'number'
  WHEN path.largest >= 65536 AND NOT path.label IN ['Thread', 'Fiber']
       AND path.largest >= 0.7 * path.total_used_bytes THEN 'size' END AS grows_by
WHERE grows_by IS NOT NULL
WITH *, coalesce(path.generations >= 3 AND path.newest_generation >= dump.max_generation - 3, false) AS still_arriving
ORDER BY path.total_bytes * CASE WHEN still_arriving THEN 10 ELSE 1 END DESC, path.key
LIMIT $limit
RETURN path.key AS key, path.text AS path, path.label AS class, path.origin AS origin, grows_by,
       path.instances AS objects, path.total_bytes AS bytes, still_arriving,
       COLLECT { MATCH (ancestor)-[:HOLDS*1..50]->(path) RETURN ancestor.key } AS ancestors,
       path.addresses AS addresses, owner.text AS owner_path, owner.addresses AS owner_addresses
