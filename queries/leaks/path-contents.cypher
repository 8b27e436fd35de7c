// question: What lies under these owner paths, how much of it is new, and where was it allocated?
// param: dumps dumps - Dumps of one process, oldest first. With one, everything counts as new.
// param: keys list - Keys of owner paths.
// param: limit int = 40 - Rows for each key.
// needs: outline, roots
// returns: under, key, path, class, origin, depth, steps, objects, new_objects, new_bytes, address, samples, sites, shared_with
// caveat: "New" is the difference between the first and the last dump.
UNWIND $keys AS under
MATCH (top:OwnerPath {dump: $dumps[-1], key: under})
CALL (top) {
  MATCH descent = (top)-[:HOLDS*0..50]->(path)
  WHERE path.folded IS NULL
  OPTIONAL MATCH (first:OwnerPath {dump: $dumps[0], key: path.key})
  WHERE size($dumps) > 1
  WITH path, first, descent, path.instances - coalesce(first.instances, 0) AS new_objects,
       path.total_used_bytes - coalesce(first.total_used_bytes, 0) AS new_bytes
  WHERE new_objects > 0 OR path = top
  RETURN path, first, new_objects, new_bytes, [step IN nodes(descent) | step.label] AS steps
  ORDER BY path = top DESC, path.origin = 'application' DESC, new_bytes DESC, path.key
  LIMIT $limit
}
RETURN under, path.key AS key, path.text AS path, path.label AS class, path.origin AS origin,
       path.depth - top.depth AS depth, steps, path.instances AS objects, new_objects, new_bytes,
       path.addresses[0] AS address, coalesce(path.samples, []) AS samples,
       COLLECT {
         MATCH (path)-[now:ALLOCATED_AT]->(site)
         OPTIONAL MATCH (first)-[before:ALLOCATED_AT]->(same {label: site.label})
         WHERE coalesce(same.method, '') = coalesce(site.method, '')
         RETURN {site: site.label, gem: site.gem, objects: now.objects, new_objects: now.objects - coalesce(before.objects, 0)}
       } AS sites,
       COLLECT {
         MATCH (other)-[also:ALSO_HOLDS]->(path) WHERE 2 * also.objects >= new_objects RETURN other.key
       } AS shared_with
