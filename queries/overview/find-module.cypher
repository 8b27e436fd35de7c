// question: At which address is the class or module with this name?
// param: dump dump - The dump to look at.
// param: name str - Its full name.
// param: limit int = 20 - Rows to return.
// needs: objects
// returns: address, type, retained_bytes
// caveat: A reloaded class has several.
MATCH (module:Object {dump: $dump})
WHERE module.class IN ['Class', 'Module'] AND module.label = $name
RETURN module.address AS address, module.type AS type, module.retained_bytes AS retained_bytes
ORDER BY retained_bytes DESC, address
LIMIT $limit
