// question: Where are classes and modules without a name made, and how many?
// param: dump dump - The dump to look at.
// param: limit int = 20 - Rows to return.
// needs: objects
// returns: label, site, classes, retained_bytes, address
// caveat: `label` names the nearest named superclass. `address` is of one of them.
MATCH (unnamed:Object {dump: $dump, anonymous: true})
WHERE unnamed.class IN ['Class', 'Module']
OPTIONAL MATCH (location:Location {dump: $dump, id: unnamed.location})
RETURN unnamed.label AS label, location.label AS site, count(*) AS classes,
       sum(unnamed.retained_bytes) AS retained_bytes, min(unnamed.address) AS address
ORDER BY classes DESC, label, site
LIMIT $limit
