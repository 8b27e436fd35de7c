// question: Which classes' instances keep the most memory alive?
// param: dump dump - The dump to look at.
// param: limit int = 20 - Rows to return.
// needs: outline, roots
// returns: class, objects, retained_bytes, retained_objects
// caveat: An instance below another of its class counts once, but classes overlap. What two instances share counts
//   for neither.
MATCH (class:Class:_Heapgraph {dump: $dump})
WHERE class.reachable_objects > 0
RETURN class.name AS class, class.reachable_objects AS objects, class.retained_bytes AS retained_bytes,
       class.retained_objects AS retained_objects
ORDER BY retained_bytes DESC, class
LIMIT $limit
