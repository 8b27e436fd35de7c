// question: What is the shortest path to this object from each GC root?
// param: dump dump - The dump to look at.
// param: address address - The object.
// param: limit int = 5 - Roots to return.
// needs: objects, roots
// returns: root, steps, fallback, path
// caveat: No row means that no root reaches it. `fallback` marks a root that does so only through a VM cache or
//   a stack scan. `path` is null beyond 1,000 steps; owner-path folds such chains.
MATCH (object:Object {dump: $dump, address: $address}), (root:Root {dump: $dump})
OPTIONAL MATCH firm = shortestPath((root)-[references:REFERENCES*]->(object))
WHERE all(reference IN references WHERE reference.fallback IS NULL)
WITH root, firm IS NULL AS fallback, coalesce(firm, shortestPath((root)-[:REFERENCES*]->(object))) AS path
WHERE path IS NOT NULL
RETURN root.label AS root, length(path) AS steps, fallback, CASE WHEN length(path) <= 1000 THEN path END AS path
ORDER BY fallback, steps, root
LIMIT $limit
