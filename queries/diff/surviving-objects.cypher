// question: Which objects of a dump were already in an earlier one?
// param: before dump - The earlier dump.
// param: after dump - The later dump, of the same process.
// param: class class = null - Only instances of this class.
// param: limit int = 100 - Rows to return.
// param: compacted bool = null - What object-turnover says. Giving it saves a pass over all objects.
// needs: objects, identity
// returns: address, class, type, bytes, growth_bytes, estimate
// caveat: All that new-objects leaves out, and an estimate when that is one. Those that grew most in place come
//   first; `growth_bytes` is null for an object that compaction has moved.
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
OPTIONAL MATCH (twin:Object {dump: $before, address: object.address})
WHERE twin.type = object.type AND coalesce(twin.generation, -1) = coalesce(object.generation, -1) AND (newest IS NOT NULL
  OR twin.class = object.class AND (NOT comparable OR coalesce(twin.value_hash, 0) = coalesce(object.value_hash, 0)))
WITH * WHERE twin IS NOT NULL OR moved AND coalesce(object.generation, -1) < newest
RETURN object.address AS address, object.class AS class, object.type AS type, object.bytes AS bytes,
       object.bytes - twin.bytes AS growth_bytes, estimate
ORDER BY coalesce(growth_bytes, 0) DESC, bytes DESC, address
LIMIT $limit
