// question: Which kinds of object get a singleton class of their own, as from `extend` or `def object.method`?
// param: dump dump - The dump to look at.
// param: limit int = 20 - Rows to return.
// needs: objects
// returns: class, site, singletons, retained_bytes, address
// caveat: Leaves out the singleton class that every class has, and those of modules.
MATCH (singleton:Object {dump: $dump, class: 'Class', singleton: true})
WHERE singleton.label STARTS WITH '#<Class:#<' AND singleton.label ENDS WITH '>>' AND NOT singleton.label ENDS WITH ' subclass>>'
WITH singleton, substring(singleton.label, 10, size(singleton.label) - 12) AS class
WHERE NOT class IN ['Class', 'Module']
OPTIONAL MATCH (location:Location {dump: $dump, id: singleton.location})
RETURN class, location.label AS site, count(*) AS singletons, sum(singleton.retained_bytes) AS retained_bytes,
       min(singleton.address) AS address
ORDER BY singletons DESC, class, site
LIMIT $limit
