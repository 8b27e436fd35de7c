// question: By which different paths is this object held?
// param: dump dump - The dump to look at.
// param: address address - The object.
// param: limit int = 5 - Paths to return.
// needs: objects, roots
// returns: joins_at, path
// caveat: The owner's path comes first. Each other one joins it within its last 12 steps, at the object `joins_at`.
//   Like holders appear once, out of the first 1,000; VM code, caches and garbage not at all.
MATCH (object:Object {dump: $dump, address: $address})
CALL (object) {
  MATCH path = (start)-[:OWNS*0..2000]->(object)
  WHERE NOT ()-[:OWNS]->(start)
  RETURN null AS joins_at, path
  UNION
  MATCH path = (start)-[:OWNS*0..2000]->(holder)-[reference:REFERENCES]->(junction)-[:OWNS*0..12]->(object)
  WHERE reference.fallback IS NULL AND coalesce(reference.name, '') <> '.class' AND coalesce(holder.reachable, true)
    AND (holder.internal IS NULL OR holder.storage) AND NOT (holder)-[:OWNS]->(junction)
    // Deep in a chain OWNS skips the neighbouring links, but they are the same path.
    AND NOT EXISTS {
      ()-[owns:OWNS]->(junction) WHERE owns.skipped > 0 AND (holder.route = junction.route OR (holder)-[:DOMINATES]->(junction))
    }
    AND (junction = object OR ()-[:OWNS]->(junction))
    AND NOT ()-[:OWNS]->(start) AND single(step IN nodes(path) WHERE step = junction)
  WITH holder, junction, path LIMIT 1000
  WITH junction, coalesce(holder.route, holder.name) AS route, collect(path)[0] AS path
  RETURN junction.address AS joins_at, path
}
RETURN joins_at, path
ORDER BY joins_at IS NOT NULL, length(path), joins_at
LIMIT $limit
