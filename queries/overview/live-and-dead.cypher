// question: How much of each class is in use, and how much is garbage that has not been collected?
// param: dump dump - A dump taken at a peak, or with --no-gc.
// param: limit int = 20 - Rows to return.
// needs: outline, roots
// returns: class, live_objects, live_bytes, dead_objects, dead_bytes, wraps_c_data
// caveat: An object that wraps C data may own far more than the bytes that Ruby knows of.
MATCH (class:Class:_Heapgraph {dump: $dump})
RETURN class.name AS class, class.reachable_objects AS live_objects, class.reachable_bytes AS live_bytes,
       class.objects - class.reachable_objects AS dead_objects, class.bytes - class.reachable_bytes AS dead_bytes,
       class.wraps_c_data AS wraps_c_data
ORDER BY live_bytes + dead_bytes DESC, class
LIMIT $limit
