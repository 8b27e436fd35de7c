// question: Which Hash entry holds this object, and which class or other object is its key?
// param: dump dump - The dump to look at.
// param: address address - A Hash's value, or anything that such a value owns.
// param: limit int = 20 - Rows to return.
// needs: objects, keys
// returns: key, key_class, key_address, hash, entry, steps
// caveat: `entry` is the Hash's value, `steps` owners above the object; the nearest comes first. Strings, symbols
//   and numbers as keys are not listed, because paths spell them out.
MATCH path = (entry:Object)-[:OWNS*0..2000]->(:Object {dump: $dump, address: $address})
MATCH (hash)-[pair:REFERENCES]->(entry)
WHERE pair.key IS NOT NULL AND hash.reachable = entry.reachable
MATCH (key:Object {dump: $dump, address: pair.key})
RETURN key.label AS key, key.class AS key_class, key.address AS key_address, hash.address AS hash,
       entry.address AS entry, length(path) AS steps
ORDER BY steps, hash, key, key_address
LIMIT $limit
