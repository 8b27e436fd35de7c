// question: How many objects were replaced between each dump and the next? It shows how busy the process was.
// param: dumps dumps - Two or more dumps of one process, oldest first.
// param: limit int = 1000 - Rows to return.
// needs: outline, tracing
// returns: dump, born, replaced
// caveat: An estimate: it sees only objects that lived until a dump.
UNWIND range(1, size($dumps) - 1) AS at
MATCH (before:Dump:_Heapgraph {name: $dumps[at - 1]}), (after:Dump:_Heapgraph {name: $dumps[at]})
OPTIONAL MATCH (generation:Generation:_Heapgraph {dump: after.name})
WHERE generation.number >= before.max_generation
WITH at, before, after, sum(generation.objects) AS born
RETURN after.name AS dump, born,
       born - (after.traced_objects - before.traced_objects) - (before.objects - before.reachable_objects) AS replaced
ORDER BY at
LIMIT $limit
