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
UNWIND [[$before, $after], [$after, $before]][..CASE WHEN moved THEN 2 ELSE 1 END] AS sides
MATCH (found:Object {dump: sides[0]})
WHERE found.address IS NOT NULL AND ($class IS NULL OR found.class = $class)
  AND (sides[0] = $before OR coalesce(found.generation, -1) < pair.newest)
  AND NOT EXISTS {
    MATCH (other:Object {dump: sides[1], address: found.address})
    WITH CASE sides[0] WHEN $before THEN found ELSE other END AS twin, CASE sides[0] WHEN $before THEN other ELSE found END AS object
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
    RETURN twin
  }
WITH estimate, [found.class, found.generation, CASE WHEN moved AND pair.comparable THEN found.value_hash END] AS likeness,
     collect(CASE WHEN found.dump = $before THEN found END) AS missing, count(CASE WHEN found.dump = $after THEN 1 END) AS arrived
UNWIND missing[arrived..] AS gone
// Aggregating lets go of the lists, which Neo4j would count against its memory limit once for each sorted row.
WITH gone, max(estimate) AS estimate
ORDER BY gone.bytes DESC, gone.address
LIMIT $limit
OPTIONAL MATCH (location:Location {dump: $before, id: gone.location})
RETURN gone.address AS address, gone.class AS class, gone.type AS type, gone.bytes AS bytes, location.label AS site, estimate
ORDER BY bytes DESC, address
