// question: What does each gem cost, in code and in what its classes and constants keep?
// param: dump dump - The dump to look at.
// param: limit int = 20 - Rows to return.
// needs: outline, gems
// returns: gem, objects, bytes, code_bytes, version
// caveat: Each reachable object counts once, for the gem of its owner. A gem's dependencies have rows of
//   their own, and memory that C code does not report to Ruby is in no row.
MATCH (gem:Gem:_Heapgraph {dump: $dump})
RETURN gem.name AS gem, gem.objects AS objects, gem.bytes AS bytes, gem.code_bytes AS code_bytes,
       gem.version AS version
ORDER BY bytes DESC, gem
LIMIT $limit
