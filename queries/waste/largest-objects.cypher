// question: Which strings, arrays and hashes are the largest by themselves?
// param: dump dump - The dump to look at.
// param: types list = STRING,ARRAY,HASH - The types to look at.
// param: limit int = 20 - Rows to return.
// needs: objects
// returns: address, class, bytes, length, retained_bytes, value, site
WITH [type IN $types | toUpper(type)] AS types
MATCH (large:Object {dump: $dump})
WHERE large.address IS NOT NULL AND large.type IN types
WITH large ORDER BY large.bytes DESC, large.address LIMIT $limit
OPTIONAL MATCH (location:Location {dump: $dump, id: large.location})
RETURN large.address AS address, large.class AS class, large.bytes AS bytes, large.length AS length,
       large.retained_bytes AS retained_bytes, large.value AS value, location.label AS site
ORDER BY bytes DESC, address
