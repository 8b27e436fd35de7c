// question: Which classes have a name like this?
// param: dump dump - The dump to look at.
// param: class str - Any part of the name, in any case.
// param: limit int = 20 - Rows to return.
// needs: outline
// returns: class, objects, bytes, retained_bytes, retained_objects
// caveat: Lists only classes that have instances. An exact match comes first.
MATCH (class:Class:_Heapgraph {dump: $dump})
WHERE toLower(class.name) CONTAINS toLower($class)
RETURN class.name AS class, class.objects AS objects, class.bytes AS bytes,
       class.retained_bytes AS retained_bytes, class.retained_objects AS retained_objects
ORDER BY class = $class DESC, class ENDS WITH '::' + $class DESC, objects DESC, class
LIMIT $limit
