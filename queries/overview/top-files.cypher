// question: Which files allocated the most of what is in the heap?
// param: dump dump - The dump to look at.
// param: limit int = 20 - Rows to return.
// needs: outline, tracing
// returns: file, objects, bytes
MATCH (site:Site:_Heapgraph {dump: $dump})
RETURN site.file AS file, sum(site.objects) AS objects, sum(site.bytes) AS bytes
ORDER BY bytes DESC, file
LIMIT $limit
