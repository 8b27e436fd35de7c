// question: What refers to these objects, with like referrers merged?
// param: dump dump - The dump to look at.
// param: addresses addresses - The objects.
// param: references int = 100000 - Stop after looking at this many references.
// param: limit int = 300 - Rows to return.
// needs: objects, roots
// returns: held, references, weak, names, route, class, labels, type, internal, reachable, details, length,
//   least_bytes, addresses, retained
// caveat: The columns are those of walk-owners. A `weak` row stands for VM caches, stack scans and garbage, and
//   lists no addresses.
UNWIND $addresses AS address
MATCH (object:Object {dump: $dump, address: address})
// Those with the most referrers come last, so that they cannot use up the share of the others.
WITH object ORDER BY COUNT { (object)<-[:REFERENCES]-() }, address
MATCH (holder)-[reference:REFERENCES]->(object)
WITH object, reference, holder LIMIT $references
WITH object.route AS held, coalesce(holder.route, holder.name) AS route, holder,
     reference.fallback IS NOT NULL OR (object.reachable AND NOT coalesce(holder.reachable, true)) AS weak,
     coalesce(reference.name, '') AS name, coalesce(holder.block, holder.value, '') AS detail
WITH held, route, weak, count(*) AS references,
     [min(name), max(name)] AS names, min(holder.class) AS class, [min(holder.label), max(holder.label)] AS labels,
     min(holder.type) AS type, count(holder.internal) > 0 AS internal, max(holder.reachable) AS reachable,
     [min(detail), max(detail)] AS details, max(holder.length) AS length, min(holder.bytes) AS least_bytes,
     collect(DISTINCT CASE WHEN NOT weak THEN holder END) AS holders
ORDER BY weak, internal, references DESC, held, route
LIMIT $limit
RETURN held, references, weak, names, route, class, labels, type, internal, reachable, details, length,
       least_bytes, [each IN holders | coalesce(each.address, each.name)] AS addresses,
       [each IN holders | each.retained_bytes] AS retained
