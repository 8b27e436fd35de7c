// question: What owns these objects, with like owners merged, and how many references lead to them?
// param: dump dump - The dump to look at.
// param: addresses addresses - The objects.
// param: limit int = 20000 - Rows to return.
// needs: objects, roots
// returns: held, owned, all_references, skipped, names, route, class, labels, type, internal, reachable, details,
//   length, least_bytes, addresses, retained
// caveat: `held` is the route of the objects, and the columns from `route` on describe their owners, as in
//   walk-starts. A GC root's route is its name. Named classes and modules have no owner: their route is null.
UNWIND $addresses AS address
MATCH (object:Object {dump: $dump, address: address})
OPTIONAL MATCH (holder)-[owns:OWNS]->(object)
WITH object.route AS held, coalesce(holder.route, holder.name) AS route, holder, owns,
     COUNT { (object)<-[:REFERENCES]-() } AS references, coalesce(owns.name, '') AS name,
     coalesce(holder.block, holder.value, '') AS detail
WITH held, route, count(owns) AS owned, sum(references) AS all_references, coalesce(max(owns.skipped), 0) AS skipped,
     [min(name), max(name)] AS names, min(holder.class) AS class, [min(holder.label), max(holder.label)] AS labels,
     min(holder.type) AS type, count(holder.internal) > 0 AS internal, max(holder.reachable) AS reachable,
     [min(detail), max(detail)] AS details, max(holder.length) AS length, min(holder.bytes) AS least_bytes,
     collect(DISTINCT holder) AS holders
RETURN held, owned, all_references, skipped, names, route, class, labels, type, internal, reachable, details, length,
       least_bytes, [each IN holders | coalesce(each.address, each.name)] AS addresses,
       [each IN holders | each.retained_bytes] AS retained
ORDER BY owned DESC, held, route
LIMIT $limit
