// question: How many objects are new, surviving and freed between two dumps, and was the heap compacted?
// param: before dump - The earlier dump.
// param: after dump - The later dump, of the same process.
// needs: objects, identity
// returns: new, surviving, freed, traced, compacted, estimate
// caveat: Compaction shows in the sidecars, or as old objects at new addresses. Without tracing only methods and code
//   are known to be old, so reloaded code looks the same.
MATCH (before:Dump:_Heapgraph {name: $before}), (after:Dump:_Heapgraph {name: $after})
WHERE 'objects' IN before.levels AND 'objects' IN after.levels
WITH before, after, before.max_generation AS newest, before.hash_key = after.hash_key AS comparable
CALL (newest, comparable) {
  MATCH (object:Object {dump: $after}) WHERE object.address IS NOT NULL
  OPTIONAL MATCH (twin:Object {dump: $before, address: object.address})
  WHERE twin.type = object.type AND coalesce(twin.generation, -1) = coalesce(object.generation, -1) AND (newest IS NOT NULL
    OR twin.class = object.class AND (NOT comparable OR coalesce(twin.value_hash, 0) = coalesce(object.value_hash, 0)))
  WITH object, coalesce(object.generation, -2) AS generation WHERE twin IS NULL
  RETURN count(*) AS unmatched, count(CASE WHEN generation >= newest THEN 1 END) AS young,
         count(CASE WHEN generation < newest - 1 THEN 1 END) AS strays,
         count(CASE WHEN object.class IN ['(method)', '(code)'] THEN 1 END) AS unmatched_code
}
CALL () {
  MATCH (code:Class:_Heapgraph) WHERE code.dump IN [$before, $after] AND code.name IN ['(method)', '(code)']
  RETURN sum(CASE code.dump WHEN $after THEN code.objects ELSE -code.objects END) AS added_code
}
WITH *, newest IS NOT NULL AS traced, strays > 0 OR coalesce(
  before.compact_count <> after.compact_count, newest IS NULL AND unmatched_code >= 10 AND unmatched_code - added_code >= 10
) AS compacted
WITH *, CASE WHEN traced AND compacted THEN young ELSE unmatched END AS new
WITH *, CASE WHEN after.objects - new < before.objects THEN after.objects - new ELSE before.objects END AS surviving
RETURN after.objects - surviving AS new, surviving, before.objects - surviving AS freed, traced, compacted,
       NOT traced OR compacted OR before.partial OR after.partial AS estimate
LIMIT 1
