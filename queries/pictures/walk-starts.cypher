// question: What are these objects, with like ones merged?
// param: dump dump - The dump to look at.
// param: addresses addresses - The objects.
// param: limit int = 2000 - Rows to return.
// needs: objects, roots
// returns: route, class, labels, type, types, internal, reachable, details, length, least_bytes,
//   addresses, retained
// caveat: Objects are alike if they have the same `route`. `labels` and `details` are the first and the last in order.
UNWIND $addresses AS address
MATCH (object:Object {dump: $dump, address: address})
WITH object, coalesce(object.block, object.value, '') AS detail
RETURN object.route AS route, min(object.class) AS class, [min(object.label), max(object.label)] AS labels,
       min(object.type) AS type, collect(DISTINCT object.type) AS types,
       count(object.internal) > 0 AS internal, max(object.reachable) AS reachable,
       [min(detail), max(detail)] AS details, max(object.length) AS length, min(object.bytes) AS least_bytes,
       collect(object.address) AS addresses, collect(object.retained_bytes) AS retained
ORDER BY size(addresses) DESC, route
LIMIT $limit
