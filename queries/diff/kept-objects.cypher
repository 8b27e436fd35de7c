// question: Which objects were born between the first two dumps and are still alive in the third?
// param: before dump - The first dump.
// param: between dump - The second dump.
// param: after dump - The third dump, to which the addresses belong.
// param: class class = null - Only instances of this class.
// param: limit int = 100 - Rows to return.
// param: compacted bool = null - Whether object-turnover says so of either interval. Giving it saves a pass over all objects.
// needs: objects, identity
// returns: address, class, type, bytes, retained_bytes, site, estimate
// caveat: Exact under the same conditions as new-objects. A cache that was filled once shows here as a leak does.
MATCH (before:Dump:_Heapgraph {name: $before}), (between:Dump:_Heapgraph {name: $between}), (after:Dump:_Heapgraph {name: $after})
WHERE 'objects' IN before.levels AND 'objects' IN between.levels
WITH before, between, after, before.max_generation AS newest, between.max_generation AS newest_between
// Each old object is looked for in the first dump that must have it.
WITH *, newest IS NOT NULL AND coalesce($compacted, coalesce(before.compact_count <> after.compact_count, false) OR EXISTS {
  MATCH (old:Object {dump: $after})
  WHERE old.address IS NOT NULL AND coalesce(old.generation, -2) < newest_between - 1 AND NOT EXISTS {
    MATCH (same:Object {dump: CASE WHEN old.generation >= newest - 1 THEN $between ELSE $before END, address: old.address})
    WHERE same.type = old.type AND coalesce(same.generation, -1) = coalesce(old.generation, -1)
  }
}) AS moved
WITH before, between, after, moved, newest IS NULL OR moved OR before.partial OR between.partial OR after.partial AS estimate,
     CASE WHEN moved THEN newest ELSE newest - 1 END AS earliest
MATCH (object:Object {dump: $after})
WHERE object.address IS NOT NULL AND ($class IS NULL OR object.class = $class)
  AND (earliest IS NULL OR object.generation >= earliest)
WITH *, [earlier IN [before, between] | EXISTS {
  WITH earlier.max_generation AS newest, earlier.hash_key = after.hash_key AS comparable
  MATCH (twin:Object {dump: earlier.name, address: object.address})
  WHERE twin.type = object.type AND coalesce(twin.generation, -1) = coalesce(object.generation, -1) AND (newest IS NOT NULL
    OR twin.class = object.class AND (NOT comparable OR coalesce(twin.value_hash, 0) = coalesce(object.value_hash, 0)))
}] AS is_in
WHERE NOT is_in[0] AND (is_in[1] OR moved AND object.generation < between.max_generation)
WITH object, estimate ORDER BY object.retained_bytes DESC, object.address LIMIT $limit
OPTIONAL MATCH (location:Location {dump: $after, id: object.location})
RETURN object.address AS address, object.class AS class, object.type AS type, object.bytes AS bytes,
       object.retained_bytes AS retained_bytes, location.label AS site, estimate
ORDER BY retained_bytes DESC, address
