// question: Which lines allocated the most of what is in the heap?
// param: dump dump - The dump to look at.
// param: limit int = 20 - Rows to return.
// needs: outline, tracing
// returns: site, objects, bytes, classes
// caveat: In a large heap, the smallest sites of each file are summed as "(small sites)".
MATCH (site:Site:_Heapgraph {dump: $dump})
WITH site ORDER BY site.bytes DESC, site.class
RETURN site.label + CASE WHEN site.folded THEN ' (small sites)' ELSE '' END AS site,
       sum(site.objects) AS objects, sum(site.bytes) AS bytes, collect(DISTINCT site.class)[..3] AS classes
ORDER BY bytes DESC, site
LIMIT $limit
