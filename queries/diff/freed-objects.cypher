// question: Which objects of a dump are gone in a later one?
// param: before dump - The earlier dump, to which the addresses belong.
// param: after dump - The later dump, of the same process.
// param: class class = null - Only instances of this class.
// param: limit int = 100 - Rows to return.
// param: compacted bool = null - What object-turnover says. Giving it saves a pass over all objects.
// needs: objects, identity
// returns: address, class, type, bytes, site, estimate
// caveat: After compaction, each moved object cancels a missing one of its class, value and generation, so the
//   number is better than the addresses. Up to Ruby 3.3 most moved objects count as freed.
MATCH (before:Dump:_Heapgraph {name: $before}), (after:Dump:_Heapgraph {name: $after})
WHERE 'objects' IN after.levels
WITH before, after, before.max_generation AS newest, before.hash_key = after.hash_key AS comparable
// An old object at a new address has moved. A dump from a forked child is one generation ahead.
WITH *, newest IS NOT NULL AND coalesce($compacted, coalesce(before.compact_count <> after.compact_count, false) OR EXISTS {
  MATCH (old:Object {dump: $after})
  WHERE old.address IS NOT NULL AND coalesce(old.generation, -2) < newest - 1 AND NOT EXISTS {
    MATCH (same:Object {dump: $before, address: old.address})
    WHERE same.type = old.type AND coalesce(same.generation, -1) = coalesce(old.generation, -1)
  }
}) AS moved
WITH newest, comparable, moved, newest IS NULL OR moved OR before.partial OR after.partial AS estimate
UNWIND [[$before, $after], [$after, $before]][..CASE WHEN moved THEN 2 ELSE 1 END] AS pair
MATCH (object:Object {dump: pair[0]})
WHERE object.address IS NOT NULL AND ($class IS NULL OR object.class = $class)
  AND (pair[0] = $before OR coalesce(object.generation, -1) < newest)
  AND NOT EXISTS {
    MATCH (twin:Object {dump: pair[1], address: object.address})
    WHERE twin.type = object.type AND coalesce(twin.generation, -1) = coalesce(object.generation, -1) AND (newest IS NOT NULL
      OR twin.class = object.class AND (NOT comparable OR coalesce(twin.value_hash, 0) = coalesce(object.value_hash, 0)))
  }
WITH estimate, [object.class, object.generation, CASE WHEN moved AND comparable THEN object.value_hash END] AS likeness,
     collect(CASE WHEN object.dump = $before THEN object END) AS missing, count(CASE WHEN object.dump = $after THEN 1 END) AS arrived
UNWIND missing[arrived..] AS gone
// Aggregating lets go of the lists, which Neo4j would count against its memory limit once for each sorted row.
WITH gone, max(estimate) AS estimate
ORDER BY gone.bytes DESC, gone.address
LIMIT $limit
OPTIONAL MATCH (location:Location {dump: $before, id: gone.location})
RETURN gone.address AS address, gone.class AS class, gone.type AS type, gone.bytes AS bytes, location.label AS site, estimate
ORDER BY bytes DESC, address
