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
WITH *, NOT (coalesce(before.sites_doubtful, false) OR coalesce(after.sites_doubtful, false)) AS trusted,
     coalesce(after.min_generation, 0) AS oldest
// `traced`: tracing ran all through the interval. A forked child dumps up to 3 generations ahead of its parent.
WITH *, {
  before: before.name, after: after.name, newest: before.max_generation, partial: before.partial OR after.partial,
  trusted: trusted, comparable: before.hash_key = after.hash_key, recounted: before.compact_count <> after.compact_count,
  traced: trusted AND before.max_generation IS NOT NULL AND after.max_generation IS NOT NULL
    AND (oldest <= coalesce(before.min_generation, 0) OR oldest < before.max_generation - 3)
} AS pair
// Old objects at new addresses show a compaction.
WITH pair, CASE WHEN pair.traced THEN coalesce($compacted, pair.recounted, COUNT {
  MATCH (old:Object {dump: pair.after})
  WHERE old.address IS NOT NULL AND coalesce(old.generation < pair.newest - 3, true) AND NOT EXISTS {
    MATCH (same:Object {dump: pair.before, address: old.address})
    WHERE same.type = old.type AND (old.generation IS NULL OR same.generation = old.generation)
  }
} >= 10) ELSE false END AS moved
WITH *, NOT pair.traced OR moved OR pair.partial AS estimate
MATCH (object:Object {dump: $after})
WHERE object.address IS NOT NULL AND ($class IS NULL OR object.class = $class)
OPTIONAL MATCH (twin:Object {dump: pair.before, address: object.address})
WHERE twin.type = object.type AND CASE
  WHEN pair.trusted AND object.generation IS NOT NULL THEN coalesce(twin.generation = object.generation, false)
  WHEN pair.traced THEN true
  WHEN twin.class <> object.class THEN false
  WHEN NOT pair.comparable THEN true
  WHEN coalesce(twin.value_hash, 0) <> coalesce(object.value_hash, 0) THEN false
  // If both own strings, one of those must be the same.
  ELSE all(strings IN [[each IN [twin, object] | COLLECT {
    MATCH (each)-[:OWNS]->() ((part WHERE part.storage)-[:OWNS]->()){0,64} (string)
    WHERE each.storage IS NULL AND string.value_hash IS NOT NULL
    RETURN string.address + ' ' + string.value_hash
  }]] WHERE [] IN strings OR any(string IN strings[0] WHERE string IN strings[1]))
END
WITH * WHERE twin IS NOT NULL OR moved AND coalesce(object.generation, -1) < pair.newest
RETURN object.address AS address, object.class AS class, object.type AS type, object.bytes AS bytes,
       object.bytes - twin.bytes AS growth_bytes, estimate
ORDER BY coalesce(growth_bytes, 0) DESC, bytes DESC, address
LIMIT $limit
