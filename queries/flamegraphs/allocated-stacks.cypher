// question: How do the traced bytes divide over lines, methods and classes?
// param: dump dump - The dump to look at.
// param: limit int = 1000000 - Rows to return.
// needs: outline, tracing
// returns: site, method, class, objects, bytes
// caveat: In a large heap, the smallest sites of each file are summed as "(small sites)".
MATCH (site:Site:_Heapgraph {dump: $dump})
RETURN site.label + CASE WHEN site.folded THEN ' (small sites)' ELSE '' END AS site, site.method AS method,
       site.class AS class, sum(site.objects) AS objects, sum(site.bytes) AS bytes
ORDER BY bytes DESC, site, method, class
LIMIT $limit
