// question: Which classes take up the most memory themselves?
// param: dump dump - The dump to look at.
// param: limit int = 20 - Rows to return.
// needs: outline
// returns: class, objects, bytes, retained_bytes
// caveat: Counts unreachable objects too; they retain nothing.
MATCH (class:Class:_Heapgraph {dump: $dump})
RETURN class.name AS class, class.objects AS objects, class.bytes AS bytes, class.retained_bytes AS retained_bytes
ORDER BY bytes DESC, class
LIMIT $limit
