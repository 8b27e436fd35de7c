// question: Which objects were made between two dumps, and are in the second?
// param: before dump - The earlier dump.
// param: after dump - The later dump, of the same process.
// param: class class = null - Only instances of this class.
// param: limit int = 100 - Rows to return.
// param: compacted bool = null - What object-turnover says. Giving it saves a pass over all objects.
// needs: objects, identity
// returns: address, class, type, bytes, retained_bytes, site, estimate
// caveat: Exact with allocation tracing and no compaction; object-turnover says why it is an estimate otherwise.
//   Without tracing, an object that takes over the slot of its like is missed, and a changed string counts as new.
MATCH (before:Dump:_Heapgraph {name: $before}), (after:Dump:_Heapgraph {name: $after})
WHERE 'objects' IN before.levels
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
MATCH (object:Object {dump: $after})
WHERE object.address IS NOT NULL AND ($class IS NULL OR object.class = $class)
  AND (newest IS NULL OR object.generation >= CASE WHEN moved THEN newest ELSE newest - 1 END)
  AND NOT EXISTS {
    MATCH (twin:Object {dump: $before, address: object.address})
    WHERE twin.type = object.type AND coalesce(twin.generation, -1) = coalesce(object.generation, -1) AND (newest IS NOT NULL
      OR twin.class = object.class AND (NOT comparable OR coalesce(twin.value_hash, 0) = coalesce(object.value_hash, 0)))
  }
WITH object, estimate ORDER BY object.retained_bytes DESC, object.address LIMIT $limit
OPTIONAL MATCH (location:Location {dump: $after, id: object.location})
RETURN object.address AS address, object.class AS class, object.type AS type, object.bytes AS bytes,
       object.retained_bytes AS retained_bytes, location.label AS site, estimate
ORDER BY retained_bytes DESC, address
