// question: How did the process's work and RSS move while `hunt` or `run` watched it?
// param: dump dump - The last dump of a hunt or a run.
// param: limit int = 100000 - Rows to return.
// needs: outline
// returns: seconds, work, rss_bytes
// caveat: `work` counts the objects that the process allocated since the first reading. Only Linux gives `rss_bytes`.
MATCH (timeline:Timeline:_Heapgraph {dump: $dump})
UNWIND range(0, size(timeline.seconds) - 1) AS at
RETURN timeline.seconds[at] AS seconds, timeline.work[at] AS work, nullIf(timeline.rss_bytes[at], 0) AS rss_bytes
ORDER BY at
LIMIT $limit
