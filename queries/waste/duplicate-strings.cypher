// question: Which string values are in memory many times over?
// param: dump dump - The dump to look at.
// param: limit int = 20 - Rows to return.
// needs: objects
// returns: value, length, copies, wasted_bytes, address, site
// caveat: CRuby dumps give no value for shared or non-ASCII strings. A redacted dump still counts copies, without
//   `value`. `address` and `site` are of one copy.
MATCH (string:Object {dump: $dump, class: 'String'})
WHERE string.value_hash IS NOT NULL
WITH string.value_hash AS hash, count(*) AS copies, sum(string.bytes) - min(string.bytes) AS wasted_bytes,
     max(string.address) AS address
WHERE copies > 1
WITH * ORDER BY wasted_bytes DESC, address LIMIT $limit
MATCH (copy:Object {dump: $dump, address: address})
OPTIONAL MATCH (location:Location {dump: $dump, id: copy.location})
RETURN copy.value AS value, copy.length AS length, copies, wasted_bytes, address, location.label AS site
ORDER BY wasted_bytes DESC, address
