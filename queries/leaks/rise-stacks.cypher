// question: Which call stacks were running while RSS rose?
// param: dump dump - The last dump of a hunt, or one taken at a peak.
// param: limit int = 10000 - Rows to return.
// needs: outline
// returns: rise, name, bytes, frames
// caveat: `bytes` is an estimate, from the page faults of the thread since the sample before.
MATCH (stack:RiseStack:_Heapgraph {dump: $dump})
RETURN stack.rise AS rise, nullIf(stack.name, '') AS name, stack.bytes AS bytes, stack.frames AS frames
ORDER BY bytes DESC, rise, frames
LIMIT $limit
