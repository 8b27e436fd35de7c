// question: How do the reachable bytes divide over the dominator tree?
// param: dump dump - The dump to look at.
// param: limit int = 100000 - Rows to return.
// needs: outline, roots
// returns: stack, objects, bytes, address, summed
// caveat: Figures are each group's own, so they add up to the reachable heap. Like siblings are merged,
//   and small groups are summed as "(other)", whose `summed` has the names that are in no stack.
MATCH descent = (:DominatorGroup:_Heapgraph {dump: $dump, depth: 0})-[:DOMINATES*0..50]->(group)
WHERE group.objects > 0
RETURN [step IN nodes(descent) WHERE step.depth > 0 OR step = group | step.label] AS stack,
       group.objects AS objects, group.bytes AS bytes, group.address AS address,
       coalesce(group.summed, []) AS summed
ORDER BY bytes DESC, stack
LIMIT $limit
