// question: When did RSS rise sharply, by how much, and during which request or job?
// param: dump dump - The last dump of a hunt, or one taken at a peak.
// param: limit int = 100 - Rows to return.
// needs: outline
// returns: rise, time, rss_bytes, rise_bytes, seconds, name, share, dump_file
// caveat: A rise that stays is a leak or warm-up; `leaks` lists those that were peaks. `name` is the work that touched
//   the most new memory in one run, and `share` its part of the rise: a small share may be a bystander's.
MATCH (rise:Rise:_Heapgraph {dump: $dump})
RETURN rise.id AS rise, rise.time AS time, rise.rss_bytes AS rss_bytes, rise.rise_bytes AS rise_bytes,
       rise.seconds AS seconds, nullIf(rise.name, '') AS name, rise.share AS share, nullIf(rise.dump_file, '') AS dump_file
ORDER BY rise_bytes DESC, rise
LIMIT $limit
