// question: Which owner paths gained the most memory between dumps?
// param: dumps dumps - Two or more dumps, oldest first.
// param: limit int = 20 - Rows to return.
// needs: outline, roots
// returns: path, counts, bytes, growth_objects, growth_bytes, estimate, key
// caveat: Figures are of the objects at the path's end, so rows do not overlap. One is null where the path is under
//   the dump's `path_threshold_bytes`, and growth from or to it is an estimate.
// A folded node lists the paths in it, unless the dump has too many.
WITH COLLECT {
  UNWIND $dumps AS dump
  MATCH (other:OwnerPath {dump: dump}) WHERE other.key IS NOT NULL AND other.folded AND other.folded_keys IS NULL
  RETURN DISTINCT dump
} AS unlisted
UNWIND $dumps AS dump
MATCH (path:OwnerPath {dump: dump})
WHERE path.key IS NOT NULL
WITH unlisted, dump, path, path.folded_keys AS keys, path.folded_instances AS instances
UNWIND CASE
  WHEN path.folded IS NULL THEN [path {dump, .key, .text, .instances, .bytes}]
  ELSE [at IN range(0, coalesce(size(keys), 0) - 1) | {dump: dump, key: keys[at], instances: instances[at]}]
END AS entry
WITH unlisted, entry.key AS key, max(entry.text) AS path, collect(entry) AS found
WHERE path IS NOT NULL
WITH key, path, [dump IN $dumps | coalesce(
  [each IN found WHERE each.dump = dump][0], CASE WHEN NOT dump IN unlisted THEN {instances: 0, bytes: 0} END
)] AS series
WITH key, path, [each IN series | each.instances] AS counts, [each IN series | each.bytes] AS bytes
WHERE any(each IN bytes WHERE coalesce(each <> bytes[0], true)) OR any(each IN counts WHERE each <> counts[0])
RETURN path, counts, bytes, coalesce(counts[-1], 0) - coalesce(counts[0], 0) AS growth_objects,
       coalesce(bytes[-1], 0) - coalesce(bytes[0], 0) AS growth_bytes,
       bytes[0] + bytes[-1] IS NULL OR EXISTS { MATCH (cut:Dump:_Heapgraph {partial: true}) WHERE cut.name IN $dumps } AS estimate, key
ORDER BY growth_bytes DESC, path, key
LIMIT $limit
