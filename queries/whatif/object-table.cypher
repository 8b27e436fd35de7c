// question: What are a dump's objects and their references, one page at a time?
// param: dump dump - The dump to look at.
// param: past str = "" - Begin after this address: the last one of the page before.
// param: limit int = 100 - Rows to return.
// needs: objects
// returns: address, type, class, label, bytes, length, internal, storage, constant, references
// caveat: Each reference is its target's address, its name, and whether it is a fallback. A missing length is -1.
MATCH (object:Object)
WHERE object.dump = $dump AND object.address > $past
WITH object ORDER BY object.dump, object.address LIMIT $limit
RETURN object.address AS address, object.type AS type, object.class AS class, object.label AS label,
       object.bytes AS bytes, coalesce(object.length, -1) AS length, object.internal IS NOT NULL AS internal,
       object.storage IS NOT NULL AS storage,
       object.type IN ['CLASS', 'MODULE'] AND object.reachable AND NOT EXISTS { ()-[:OWNS]->(object) } AS constant,
       [(object)-[reference:REFERENCES]->(held) |
        [held.address, reference.name, reference.fallback IS NOT NULL]] AS references
ORDER BY address
