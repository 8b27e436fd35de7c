// question: What is at this address, where was it made, and what dominates it?
// param: dump dump - The dump to look at.
// param: address address - The object.
// needs: objects
// returns: object, site, method, dominator, references, referrers
MATCH (object:Object {dump: $dump, address: $address})
OPTIONAL MATCH (location:Location {dump: $dump, id: object.location})
OPTIONAL MATCH (dominator)-[:DOMINATES]->(object)
RETURN object, location.label AS site, location.method AS method, dominator,
       COUNT { (object)-[:REFERENCES]->() } AS references, COUNT { (object)<-[:REFERENCES]-() } AS referrers
LIMIT 1
