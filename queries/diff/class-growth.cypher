// question: Which classes gained the most memory between dumps?
// param: dumps dumps - Two or more dumps, oldest first.
// param: limit int = 20 - Rows to return.
// needs: outline
// returns: class, counts, bytes, growth_objects, growth_bytes, estimate
// caveat: Growth is the last dump less the first, garbage included. It is an estimate only if a file was cut.
MATCH (class:Class:_Heapgraph) WHERE class.dump IN $dumps
WITH class.name AS name, collect(class) AS found
WITH name, [dump IN $dumps | coalesce([class IN found WHERE class.dump = dump | class {.*}][0], {objects: 0, bytes: 0})] AS series
WHERE any(each IN series WHERE each.objects <> series[0].objects OR each.bytes <> series[0].bytes)
RETURN name AS class, [each IN series | each.objects] AS counts, [each IN series | each.bytes] AS bytes,
       series[-1].objects - series[0].objects AS growth_objects, series[-1].bytes - series[0].bytes AS growth_bytes,
       EXISTS { MATCH (cut:Dump:_Heapgraph {partial: true}) WHERE cut.name IN $dumps } AS estimate
ORDER BY growth_bytes DESC, class
LIMIT $limit
