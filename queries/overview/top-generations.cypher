// question: Between which GC runs was most of the heap made?
// param: dump dump - The dump to look at.
// param: limit int = 20 - Rows to return.
// needs: outline, tracing
// returns: generation, objects, bytes
// caveat: Boot makes a few large generations; a leak adds to every one.
MATCH (generation:Generation:_Heapgraph {dump: $dump})
RETURN generation.number AS generation, generation.objects AS objects, generation.bytes AS bytes
ORDER BY bytes DESC, generation
LIMIT $limit
