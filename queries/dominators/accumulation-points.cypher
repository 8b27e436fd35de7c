// question: Where does retained memory fan out into many objects, or end in a large one?
// param: dump dump - The dump to look at.
// param: share float = 0.7 - An object is passed over if one child keeps this much of what it retains.
// param: limit int = 20 - Rows to return.
// needs: objects, roots
// returns: address, class, retained_bytes, children, mostly, path
// caveat: Looks at the 500 largest retainers, without `Object` and the VM's own. A linked list shows as its first
//   link. `mostly` is the class of the children that retain most.
MATCH (retainer:Retainer:_Heapgraph {dump: $dump})
// Without this step Neo4j may read all objects for a join.
WITH retainer.address AS address, retainer.path AS path
MATCH (object:Object {dump: $dump, address: address})
WHERE (object.internal IS NULL OR object.storage) AND NOT (object.type = 'CLASS' AND object.label = 'Object')
CALL (object) {
  MATCH (object)-[:DOMINATES]->(child)
  WITH child.class AS class, count(*) AS children, sum(child.retained_bytes) AS bytes, max(child.retained_bytes) AS largest
  RETURN sum(children) AS children, max([bytes, class])[1] AS mostly, coalesce(max(largest), 0) AS largest
}
WITH * WHERE largest < $share * object.retained_bytes OR mostly = object.class AND object.type IN ['OBJECT', 'STRUCT']
RETURN address, object.class AS class, object.retained_bytes AS retained_bytes, children, mostly, path
ORDER BY retained_bytes DESC, address
LIMIT $limit
