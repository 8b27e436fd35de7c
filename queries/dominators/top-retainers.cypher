// question: Which single objects keep the most memory alive?
// param: dump dump - The dump to look at.
// param: limit int = 20 - Rows to return, up to 500.
// needs: outline, roots
// returns: address, class, retained_bytes, retained_objects, bytes, path
// caveat: Rows overlap, since an object's figure includes all that it dominates. A chain shows only its first link.
MATCH (retainer:Retainer:_Heapgraph {dump: $dump})
RETURN retainer.address AS address, retainer.class AS class, retainer.retained_bytes AS retained_bytes,
       retainer.retained_objects AS retained_objects, retainer.bytes AS bytes, retainer.path AS path
ORDER BY retained_bytes DESC, address
LIMIT $limit
