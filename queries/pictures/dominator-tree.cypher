// question: What does the top of the dominator tree look like, with like siblings merged?
// param: dump dump - The dump to look at.
// param: share float = 0.005 - Leave out branches that retain less than this part of the heap.
// param: limit int = 80 - Branches to return.
// needs: outline, roots
// returns: branch, dominates, parent
// caveat: The first row is the whole heap and has no parent. A parent always comes before its children.
MATCH (top:DominatorGroup:_Heapgraph {dump: $dump, depth: 0})
MATCH (top)-[:DOMINATES*0..41]->(branch)
WHERE branch.retained_bytes >= top.retained_bytes * $share
OPTIONAL MATCH (parent)-[dominates:DOMINATES]->(branch)
RETURN branch, dominates, parent
ORDER BY branch.retained_bytes DESC, branch.depth, branch.label, branch.address, parent.label, parent.address
LIMIT $limit
