// question: What do the global variables hold?
// param: dump dump - The dump to look at.
// param: limit int = 20 - Rows to return.
// needs: objects, roots
// returns: name, address, class, length, retained_bytes, only_holder
// caveat: `name` needs the agent's sidecar. Without `only_holder`, clearing the variable frees nothing.
MATCH (root:Root {dump: $dump, kind: 'global variable'})-[reference:REFERENCES]->(object)
WITH root, reference, object ORDER BY object.retained_bytes DESC, object.address LIMIT $limit
RETURN reference.name AS name, object.address AS address, object.class AS class, object.length AS length,
       object.retained_bytes AS retained_bytes, EXISTS { (root)-[:DOMINATES]->(object) } AS only_holder
