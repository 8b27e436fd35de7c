// question: How many objects are new, surviving and freed between two dumps, and was the heap compacted?
// param: before dump - The earlier dump.
// param: after dump - The later dump, of the same process.
// needs: objects, identity
// returns: new, surviving, freed, traced, compacted, estimate
// caveat: Compaction shows in the sidecars, or as old objects at new addresses. Without tracing only methods and code
//   are known to be old, so reloaded code looks the same.
MATCH (before:Dump:_Heapgraph {name: $before}), (after:Dump:_Heapgraph {name: $after})
WHERE 'objects' IN before.levels AND 'objects' IN after.levels
WITH *, NOT (coalesce(before.sites_doubtful, false) OR coalesce(after.sites_doubtful, false)) AS trusted,
     coalesce(after.min_generation, 0) AS oldest
// `traced`: tracing ran all through the interval. A forked child dumps up to 3 generations ahead of its parent.
WITH *, {
  before: before.name, after: after.name, newest: before.max_generation, partial: before.partial OR after.partial,
  trusted: trusted, comparable: before.hash_key = after.hash_key, recounted: before.compact_count <> after.compact_count,
  traced: trusted AND before.max_generation IS NOT NULL AND after.max_generation IS NOT NULL
    AND (oldest <= coalesce(before.min_generation, 0) OR oldest < before.max_generation - 3)
} AS pair
CALL (pair) {
  MATCH (object:Object {dump: $after}) WHERE object.address IS NOT NULL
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
  WITH object WHERE twin IS NULL
  RETURN count(*) AS unmatched, count(CASE WHEN object.generation >= pair.newest THEN 1 END) AS young,
         count(CASE WHEN object.generation IS NULL OR object.generation < pair.newest - 3 THEN 1 END) AS unmatched_old,
         count(CASE WHEN object.class IN ['(method)', '(code)'] THEN 1 END) AS unmatched_code
}
CALL () {
  MATCH (code:Class:_Heapgraph) WHERE code.dump IN [$before, $after] AND code.name IN ['(method)', '(code)']
  RETURN sum(CASE code.dump WHEN $after THEN code.objects ELSE -code.objects END) AS added_code
}
// Old objects at new addresses show a compaction. Without tracing, only methods and code are known to be old.
WITH *, coalesce(pair.recounted, CASE
  WHEN pair.traced OR NOT pair.trusted THEN unmatched_old
  WHEN added_code > 0 THEN unmatched_code - added_code ELSE unmatched_code
END >= 10) AS compacted
WITH *, CASE WHEN pair.traced AND compacted THEN young ELSE unmatched END AS new
WITH *, CASE WHEN after.objects - new < before.objects THEN after.objects - new ELSE before.objects END AS surviving
RETURN after.objects - surviving AS new, surviving, before.objects - surviving AS freed, pair.traced AS traced, compacted,
       NOT pair.traced OR compacted OR pair.partial AS estimate
LIMIT 1
