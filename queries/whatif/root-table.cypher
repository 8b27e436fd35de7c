// question: What are a dump's GC roots, and what does each refer to?
// param: dump dump - The dump to look at.
// param: limit int = 1000 - Rows to return.
// needs: objects, roots
// returns: label, probable, references
// caveat: References are as in object-table. A probable root is one that the dump omits.
MATCH (root:Root:_Heapgraph {dump: $dump})
WITH root, root.probable IS NOT NULL AS probable
RETURN root.label AS label, probable,
       [(root)-[edge:REFERENCES|OWNS]->(held) WHERE probable OR type(edge) = 'REFERENCES' |
        [held.address, edge.name, edge.fallback IS NOT NULL]] AS references
ORDER BY label
LIMIT $limit
