// question: Which gems allocated the most of what is in the heap?
// param: dump dump - The dump to look at.
// param: limit int = 20 - Rows to return.
// needs: outline, tracing
// returns: gem, objects, bytes
// caveat: The gem is read from the file's path. Code counts for whoever loaded it, and the gem that
//   allocates need not be the one that keeps: `gem-costs` says what each gem costs.
MATCH (site:Site:_Heapgraph {dump: $dump})
RETURN site.gem AS gem, sum(site.objects) AS objects, sum(site.bytes) AS bytes
ORDER BY bytes DESC, gem
LIMIT $limit
