// question: What would be freed with this object, by class?
// param: dump dump - The dump to look at.
// param: address address - The object.
// param: limit int = 20 - Rows to return.
// needs: objects, roots
// returns: class, objects, bytes
// caveat: Includes the object itself.
MATCH (:Object {dump: $dump, address: $address})-[:DOMINATES*0..]->(member)
// DISTINCT lets Neo4j search breadth-first. Without it, a long chain takes quadratic time.
WITH DISTINCT member
RETURN member.class AS class, count(*) AS objects, sum(member.bytes) AS bytes
ORDER BY bytes DESC, class
LIMIT $limit
