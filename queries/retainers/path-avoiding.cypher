// question: And if not that one? Is this object still held without a given object, or the instances of a class?
// param: dump dump - The dump to look at.
// param: address address - The object.
// param: avoid address = null - An object that the path must not pass.
// param: also_avoid addresses = null - More such objects.
// param: avoid_class class = null - Nor may it pass an instance of this class.
// needs: objects, roots
// returns: held, fallback, steps, path
// caveat: `fallback` means that only a VM cache, a stack scan or a probable finalizer is left, which may let go
//   by itself. `path` is null beyond 1,000 steps.
MATCH (object:Object {dump: $dump, address: $address})
// The graph has no edges from plain strings, symbols, arrays and hashes to their classes, which live for ever.
WITH object, COLLECT {
  MATCH (start:Root {dump: $dump}) RETURN start
  UNION
  MATCH (start:Object {dump: $dump, class: 'Class'})
  WHERE start.label IN ['Array', 'Hash', 'String', 'Symbol'] AND start.reachable RETURN start
} AS starts
CALL (object, starts) {
  UNWIND [start IN starts WHERE start <> object] AS start
  UNWIND [false, true] AS fallback
  MATCH path = shortestPath((start)-[edges:REFERENCES|OWNS*]->(object))
  WHERE all(edge IN edges WHERE edge.skipped IS NULL AND (fallback OR type(edge) = 'REFERENCES' AND edge.fallback IS NULL))
    AND none(step IN nodes(path) WHERE step <> object
      AND coalesce(step.address = $avoid OR step.address IN $also_avoid OR step.class = $avoid_class, false))
  WITH start, fallback, path ORDER BY fallback, start:Root DESC, length(path), start.label LIMIT 1
  RETURN collect({fallback: fallback, path: path})[0] AS best
}
RETURN best IS NOT NULL OR object IN starts AS held, best.fallback AS fallback, length(best.path) AS steps,
       CASE WHEN length(best.path) <= 1000 THEN best.path END AS path
LIMIT 1
