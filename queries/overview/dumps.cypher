// question: Which dumps are loaded?
// param: name str = null - Only the dump with this name, or alias.
// param: limit int = 10000 - Rows to return.
// needs: outline
// returns: dump
OPTIONAL MATCH (alias:HeapgraphName {name: $name})
MATCH (dump:Dump:_Heapgraph)
WHERE $name IS NULL OR dump.name IN [$name, alias.alias_of]
RETURN dump
ORDER BY dump.loaded_at, dump.name
LIMIT $limit
