// question: What does each thread and fiber hold?
// param: dump dump - The dump to look at.
// param: limit int = 20 - Rows to return.
// needs: objects, roots
// returns: address, class, retained_bytes, retained_objects, site, holds
// caveat: `holds` lists the five largest of its locals and stack values, whoever else holds them too.
//   Instances of subclasses are not listed; `instances` and `dominated` show those.
MATCH (thread:Object {dump: $dump})
WHERE thread.class IN ['Thread', 'Fiber'] AND thread.reachable
WITH thread ORDER BY thread.retained_bytes DESC, thread.address LIMIT $limit
OPTIONAL MATCH (location:Location {dump: $dump, id: thread.location})
RETURN thread.address AS address, thread.class AS class, thread.retained_bytes AS retained_bytes,
       thread.retained_objects AS retained_objects, location.label AS site,
       COLLECT {
         MATCH (thread)-[:REFERENCES]->() ((part WHERE part.storage)-[:REFERENCES]->()){0,3} (held)
         WHERE held.internal IS NULL AND NOT held.type IN ['CLASS', 'MODULE']
           AND NOT held.class IN ['Thread', 'ThreadGroup', 'Ractor']
         WITH DISTINCT held ORDER BY held.retained_bytes DESC, held.address LIMIT 5
         RETURN held.label + ' ' + held.address
       } AS holds
ORDER BY retained_bytes DESC, address
