// question: What are a dump's GC roots, and what does each refer to?
// param: dump dump - The dump to look at.
// param: limit int = 1000 - Rows to return.
// needs: objects, roots
// returns: label, probable, targets, names, fallbacks
// caveat: References are as in object-table. A probable root is one that the dump omits.
MATCH (root:Root:_Heapgraph {dump: $dump})
WITH root, root.probable IS NOT NULL AS probable
WITH root, probable, [(root)-[edge:REFERENCES|OWNS]->() WHERE probable OR type(edge) = 'REFERENCES' | edge] AS edges
RETURN root.label AS label, probable, [each IN edges | endNode(each).address] AS targets,
       [each IN edges | each.name] AS names, [each IN edges | each.fallback] AS fallbacks
ORDER BY label
LIMIT $limit
