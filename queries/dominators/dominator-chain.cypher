// question: Which objects does every path to this one pass through, nearest first?
// param: dump dump - The dump to look at.
// param: address address - The object.
// param: limit int = 50 - Rows to return, up to 1,000.
// needs: objects, roots
// returns: distance, address, label, retained_bytes, path
// caveat: The first row is the object itself. The chain ends at a GC root, or at an object that several roots hold
//   or none. `path` is the step from the next row.
MATCH chain = (link)-[:DOMINATES*0..999]->(:Object {dump: $dump, address: $address})
WITH link, length(chain) AS distance ORDER BY distance LIMIT $limit
OPTIONAL MATCH path = ()-[:DOMINATES]->(link)
RETURN distance, link.address AS address, link.label AS label, link.retained_bytes AS retained_bytes, path
ORDER BY distance
