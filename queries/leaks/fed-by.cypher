// question: Which requests and jobs added the objects that the suspects' holders kept?
// param: dump dump - The last dump of a hunt.
// param: limit int = 20 - Rows to return.
// needs: outline
// returns: path, fingerprint, name, objects
// caveat: `objects` counts a sample.
MATCH (feeder:Feeder:_Heapgraph {dump: $dump})
OPTIONAL MATCH (path:OwnerPath:_Heapgraph {dump: $dump, key: feeder.fingerprint})
RETURN path.text AS path, feeder.fingerprint AS fingerprint, nullIf(feeder.name, '') AS name, feeder.objects AS objects
ORDER BY objects DESC, fingerprint, name
LIMIT $limit
