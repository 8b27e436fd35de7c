// question: How do the reachable bytes divide over the owner paths?
// param: dump dump - The dump to look at.
// param: limit int = 100000 - Rows to return.
// needs: outline, roots
// returns: key, parent, stack, objects, bytes, total_bytes, folded, folded_keys, folded_objects, folded_bytes
// caveat: `objects` leaves out hidden storage, such as the Array inside a Queue; `bytes` includes it. Small
//   paths are summed as "(other)", and the one at the top may include a few unreachable objects.
MATCH (start:OwnerPath {dump: $dump})
WHERE start.key IS NOT NULL AND start.depth = 0 AND coalesce(start.start, '') <> 'unreachable'
MATCH descent = (start)-[:HOLDS*0..100]->(path)
RETURN path.key AS key, CASE WHEN path <> start THEN nodes(descent)[-2].key END AS parent,
       [step IN nodes(descent) | step.label] AS stack,
       path.instances AS objects, path.bytes AS bytes, path.total_bytes AS total_bytes,
       path.folded IS NOT NULL AS folded, path.folded_keys AS folded_keys,
       path.folded_instances AS folded_objects, path.folded_bytes AS folded_bytes
ORDER BY size(stack), key
LIMIT $limit
