// question: Which objects were born between the first two dumps and are still alive in the third?
// param: before dump - The first dump.
// param: between dump - The second dump.
// param: after dump - The third dump, to which the addresses belong.
// param: class class = null - Only instances of this class.
// param: limit int = 100 - Rows to return.
// needs: objects, identity
// returns: address, class, type, bytes, retained_bytes, site, estimate
// caveat: Exact under the same conditions as new-objects. A cache that was filled once shows here as a leak does.
MATCH (before:Dump:_Heapgraph {name: $before}), (between:Dump:_Heapgraph {name: $between}), (after:Dump:_Heapgraph {name: $after})
WHERE 'objects' IN before.levels AND 'objects' IN between.levels
WITH before, between, after, before.max_generation AS newest
// Each old object is looked for in the first dump that must have it.
WITH *, newest IS NOT NULL AND (coalesce(before.compact_count <> after.compact_count, false) OR EXISTS {
  MATCH (old:Object {dump: $after})
  WHERE old.address IS NOT NULL AND coalesce(old.generation, -2) < between.max_generation - 1 AND NOT EXISTS {
    MATCH (same:Object {dump: CASE WHEN old.generation >= newest - 1 THEN $between ELSE $before END, address: old.address})
    WHERE same.type = old.type AND coalesce(same.generation, -1) = coalesce(old.generation, -1)
  }
}) AS moved
MATCH (kept:Object {dump: $after})
WHERE kept.address IS NOT NULL AND ($class IS NULL OR kept.class = $class)
  AND (newest IS NULL OR kept.generation >= CASE WHEN moved THEN newest ELSE newest - 1 END)
WITH *, [earlier IN [before, between] | EXISTS {
  MATCH (twin:Object {dump: earlier.name, address: kept.address})
  WHERE twin.type = kept.type AND coalesce(twin.generation, -1) = coalesce(kept.generation, -1)
    AND (earlier.max_generation IS NOT NULL OR twin.class = kept.class
         AND (earlier.hash_key <> after.hash_key OR coalesce(twin.value_hash, 0) = coalesce(kept.value_hash, 0)))
}] AS is_in
WHERE NOT is_in[0] AND (is_in[1] OR moved AND kept.generation < between.max_generation)
WITH kept, newest IS NULL OR moved OR before.partial OR between.partial OR after.partial AS estimate
ORDER BY kept.retained_bytes DESC, kept.address
LIMIT $limit
OPTIONAL MATCH (location:Location {dump: $after, id: kept.location})
RETURN kept.address AS address, kept.class AS class, kept.type AS type, kept.bytes AS bytes,
       kept.retained_bytes AS retained_bytes, location.label AS site, estimate
ORDER BY retained_bytes DESC, address
