// question: Which blocks keep the most alive, and what have they captured?
// param: dump dump - The dump to look at.
// param: limit int = 20 - Rows to return.
// needs: objects, roots
// returns: block, site, closures, retained_bytes, address, holds
// caveat: `address` and `holds` are of the largest closure of each block. Variables that several closures share
//   count for none of them, and a closure inside another counts twice.
MATCH (closure:Object {dump: $dump})
WHERE closure.class IN ['Proc', 'Binding', 'Method'] AND closure.reachable
WITH coalesce(closure.block, closure.class) AS block, closure.location AS made_at, count(*) AS closures,
     sum(closure.retained_bytes) AS retained_bytes, max([closure.retained_bytes, closure.address])[1] AS address
ORDER BY retained_bytes DESC, address
LIMIT $limit
MATCH (largest:Object {dump: $dump, address: address})
OPTIONAL MATCH (location:Location {dump: $dump, id: made_at})
RETURN block, location.label AS site, closures, retained_bytes, address,
       COLLECT {
         MATCH (largest) (()-[:REFERENCES]->(scope WHERE scope.storage)){0,6} ()-[:REFERENCES]->(captured)
         WHERE captured.internal IS NULL AND NOT captured.type IN ['CLASS', 'MODULE'] AND captured <> largest
         WITH DISTINCT captured ORDER BY captured.retained_bytes DESC, captured.address LIMIT 5
         RETURN captured.label + ' ' + captured.address
       } AS holds
ORDER BY retained_bytes DESC, address
