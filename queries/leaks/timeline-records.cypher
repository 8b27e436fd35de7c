// question: What are the records of the time line that was loaded with this dump?
// param: dump dump - The last dump of a hunt or a run.
// param: limit int = 100000000 - Rows to return.
// needs: outline
// returns: record
// caveat: Each is a line of JSON from timeline.jsonl. The verdict reads these.
MATCH (timeline:Timeline:_Heapgraph {dump: $dump})
UNWIND range(0, size(timeline.records) - 1) AS at
RETURN timeline.records[at] AS record
ORDER BY at
LIMIT $limit
