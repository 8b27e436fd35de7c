// question: How many objects and bytes lie on these owner paths in each dump?
// param: dumps dumps - The dumps to compare.
// param: keys list - Keys of owner paths.
// param: limit int = 200 - Rows to return.
// needs: outline
// returns: key, path, counts, bytes, used_bytes
// caveat: `bytes` includes all that the objects own. A figure is null where the path is under the outline's
//   threshold and was not recorded.
UNWIND $keys AS key
CALL (key) {
  UNWIND $dumps AS dump
  OPTIONAL MATCH (path:OwnerPath {dump: dump, key: key})
  CALL (dump, key, path) {
    // Neo4j would apply a WHERE only after reading all the dump's paths.
    MATCH (other:OwnerPath {dump: CASE WHEN path IS NULL THEN dump END})
    WHERE other.key IS NOT NULL AND other.folded AND (other.folded_keys IS NULL OR key IN other.folded_keys)
    WITH other, [i IN range(0, size(other.folded_keys) - 1) WHERE other.folded_keys[i] = key][0] AS at
    RETURN collect({instances: other.folded_instances[at], total_bytes: other.folded_bytes[at]})[0] AS folded
  }
  RETURN max(path.text) AS text, collect(coalesce(path {.*}, folded, {instances: 0, total_bytes: 0, used_bytes: 0})) AS found
}
RETURN key, text AS path, [each IN found | each.instances] AS counts, [each IN found | each.total_bytes] AS bytes,
       [each IN found | coalesce(each.used_bytes, each.total_bytes)] AS used_bytes
LIMIT $limit
