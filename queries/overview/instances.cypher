// question: Which instances of a class retain most?
// param: dump dump - The dump to look at.
// param: class class - The class's full name.
// param: limit int = 20 - Rows to return.
// needs: objects
// returns: address, bytes, retained_bytes, length, value, site
MATCH (instance:Object {dump: $dump, class: $class})
WITH instance ORDER BY instance.retained_bytes DESC, instance.address LIMIT $limit
OPTIONAL MATCH (location:Location {dump: $dump, id: instance.location})
RETURN instance.address AS address, instance.bytes AS bytes, instance.retained_bytes AS retained_bytes,
       instance.length AS length, instance.value AS value, location.label AS site
ORDER BY retained_bytes DESC, address
