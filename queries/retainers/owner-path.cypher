// question: What keeps this object alive?
// param: dump dump - The dump to look at.
// param: address address - The object.
// needs: objects, roots
// returns: path
// caveat: Shows the one most telling path, from a named class or a GC root. There may be others.
MATCH (object:Object {dump: $dump, address: $address})
MATCH path = (start)-[:OWNS*0..2000]->(object)
WHERE NOT ()-[:OWNS]->(start)
RETURN path
LIMIT 1
