// question: Which large strings are alive only because other strings share their bytes?
// param: dump dump - The dump to look at.
// param: min_bytes int = 1024 - Leave out smaller strings.
// param: limit int = 20 - Rows to return.
// needs: objects
// returns: address, bytes, value, sharers, sharer, site
// caveat: A dump does not say how much of it a shared string uses: a copy made by `dup` uses all, a tail slice may use
//   little. `sharer` and `site` are of one of them.
MATCH (pinned:Object {dump: $dump})
WHERE pinned.address IS NOT NULL AND pinned.bytes >= $min_bytes AND pinned.type = 'STRING' AND pinned.storage
MATCH (slice {shared: true})-[:REFERENCES]->(pinned)
WITH pinned, count(*) AS sharers, min([slice.address, slice.location]) AS first
ORDER BY pinned.bytes DESC, pinned.address
LIMIT $limit
OPTIONAL MATCH (location:Location {dump: $dump, id: first[1]})
RETURN pinned.address AS address, pinned.bytes AS bytes, pinned.value AS value, sharers, first[0] AS sharer,
       location.label AS site
ORDER BY bytes DESC, address
