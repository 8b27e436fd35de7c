// question: What are a dump's objects and their references, one page at a time?
// param: dump dump - The dump to look at.
// param: past str = "" - Begin after this address: the last one of the page before.
// param: limit int = 100 - Rows to return.
// needs: objects
// returns: address, type, class, label, bytes, length, internal, storage, constant, targets, names, fallbacks
// caveat: The last three columns have one entry for each reference. A missing length is -1.
MATCH (object:Object)
WHERE object.dump = $dump AND object.address > $past
WITH object ORDER BY object.dump, object.address LIMIT $limit
WITH object, [(object)-[reference:REFERENCES]->() | reference] AS references
RETURN object.address AS address, object.type AS type, object.class AS class, object.label AS label,
       object.bytes AS bytes, coalesce(object.length, -1) AS length, object.internal IS NOT NULL AS internal,
       object.storage IS NOT NULL AS storage,
       object.type IN ['CLASS', 'MODULE'] AND object.reachable AND NOT EXISTS { ()-[:OWNS]->(object) } AS constant,
       [each IN references | endNode(each).address] AS targets, [each IN references | each.name] AS names,
       [each IN references | each.fallback] AS fallbacks
ORDER BY address
