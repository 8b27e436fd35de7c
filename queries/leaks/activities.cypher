// question: Which requests and jobs raised the process's highest RSS?
// param: dump dump - The last dump of a hunt.
// param: limit int = 20 - Rows to return.
// needs: outline
// returns: name, runs, raised_bytes, largest_bytes
// caveat: A run that fits in memory that an earlier one took raises nothing.
MATCH (activity:Activity:_Heapgraph {dump: $dump})
RETURN activity.name AS name, activity.runs AS runs, activity.raised_bytes AS raised_bytes,
       activity.largest_bytes AS largest_bytes
ORDER BY raised_bytes DESC, runs DESC, name
LIMIT $limit
