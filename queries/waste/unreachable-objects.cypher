// question: What is in the dump although no GC root reaches it?
// param: dump dump - The dump to look at.
// param: limit int = 20 - Rows to return.
// needs: outline, roots
// returns: class, objects, bytes
// caveat: Garbage, unless the dump came straight after `GC.start`. Then something holds it that the dump leaves out.
MATCH (class:Class:_Heapgraph {dump: $dump})
WHERE class.objects > class.reachable_objects
RETURN class.name AS class, class.objects - class.reachable_objects AS objects, class.bytes - class.reachable_bytes AS bytes
ORDER BY bytes DESC, class
LIMIT $limit
