// question: On which owner paths do workers, hosts or releases differ most?
// param: tag tag - The tag whose values are compared, such as `release`.
// param: only tags = null - Only dumps with all these tags, each as `key=value`.
// param: limit int = 20 - Rows to return.
// needs: outline, roots
// returns: path, largest_in, spread_bytes, groups, mean_objects, mean_bytes, estimate
// caveat: Figures are means over each value's dumps, of the objects at the path's end. A path that is under the
//   threshold or missing in all of them is null; if it is so in any, the row is an estimate.
MATCH (dump:Dump:_Heapgraph {has_roots: true})
WHERE all(wanted IN coalesce($only, []) WHERE wanted IN dump.tags)
UNWIND [tag IN dump.tags WHERE tag STARTS WITH $tag + '='] AS tag
WITH substring(tag, size($tag) + 1) AS value, collect(dump) AS dumps ORDER BY value
WITH collect(value) AS groups, collect(dumps) AS members, sum(size(dumps)) AS all_dumps
UNWIND range(0, size(groups) - 1) AS at
UNWIND members[at] AS dump
MATCH (path:OwnerPath {dump: dump.name})
WHERE path.key IS NOT NULL AND path.folded IS NULL
WITH groups, all_dumps, at, size(members[at]) AS dumps, path.key AS key, max(path.text) AS text,
     sum(path.instances) AS objects, sum(path.bytes) AS bytes, count(CASE WHEN NOT dump.partial THEN 1 END) AS known
WITH groups, key, all_dumps, max(text) AS path, sum(known) AS known,
     collect({at: at, objects: objects / dumps, bytes: bytes / dumps}) AS found,
     max(bytes / dumps) AS most, min(bytes / dumps) AS least
WITH *, [at IN range(0, size(groups) - 1) | [each IN found WHERE each.at = at][0]] AS means,
     most - CASE WHEN size(found) = size(groups) THEN least ELSE 0 END AS spread_bytes
WHERE spread_bytes > 0
RETURN path, groups[[each IN means WHERE each.bytes = most][0].at] AS largest_in, spread_bytes, groups,
       [each IN means | each.objects] AS mean_objects, [each IN means | each.bytes] AS mean_bytes,
       known < all_dumps AS estimate
ORDER BY spread_bytes DESC, path
LIMIT $limit
