// question: Which strings, arrays and hashes take more than twice the room that their content needs?
// param: dump dump - The dump to look at.
// param: min_bytes int = 1024 - Leave out smaller objects.
// param: limit int = 20 - Rows to return.
// needs: objects
// returns: address, class, length, bytes, estimated_spare_bytes, site
// caveat: The need is estimated as on 64-bit CRuby: 40 bytes, and 1 for each byte, 8 for each element or 32 for each pair.
MATCH (roomy:Object {dump: $dump})
WHERE roomy.address IS NOT NULL AND roomy.bytes >= $min_bytes
WITH roomy, 40 + roomy.length * CASE roomy.type WHEN 'STRING' THEN 1 WHEN 'ARRAY' THEN 8 WHEN 'HASH' THEN 32 END AS needed
WHERE roomy.bytes > 2 * needed
WITH roomy, roomy.bytes - needed AS spare ORDER BY spare DESC, roomy.address LIMIT $limit
OPTIONAL MATCH (location:Location {dump: $dump, id: roomy.location})
RETURN roomy.address AS address, roomy.class AS class, roomy.length AS length, roomy.bytes AS bytes,
       spare AS estimated_spare_bytes, location.label AS site
ORDER BY estimated_spare_bytes DESC, address
