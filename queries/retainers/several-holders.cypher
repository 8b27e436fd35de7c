// question: Which large objects have several holders, so that clearing one frees nothing?
// param: dump dump - The dump to look at.
// param: class class = null - Only instances of this class.
// param: limit int = 20 - Rows to return.
// needs: objects, roots
// returns: address, class, retained_bytes, holders, held_by
// caveat: Leaves out classes and modules. VM code, caches, garbage and what the object itself dominates, up to 20
//   levels down, do not count as holders.
MATCH (object:Object {dump: $dump})
WHERE object.address IS NOT NULL AND COUNT { (object)<-[:REFERENCES]-() } > 1 AND object.reachable
  AND object.internal IS NULL AND NOT object.type IN ['CLASS', 'MODULE'] AND ($class IS NULL OR object.class = $class)
WITH object ORDER BY object.retained_bytes DESC, object.address
CALL (object) {
  MATCH (holder)-[reference:REFERENCES]->(object)
  WHERE reference.fallback IS NULL AND coalesce(holder.reachable, true) AND (holder.internal IS NULL OR holder.storage)
  WITH DISTINCT holder
  WHERE NOT object IN COLLECT { MATCH (above)-[:DOMINATES*0..20]->(holder) RETURN above }
  WITH holder ORDER BY holder.label, holder.address
  RETURN count(*) AS holders, collect(holder.label + coalesce(' ' + holder.address, ''))[..3] AS held_by
}
WITH * WHERE holders > 1
RETURN object.address AS address, object.class AS class, object.retained_bytes AS retained_bytes, holders, held_by
LIMIT $limit
