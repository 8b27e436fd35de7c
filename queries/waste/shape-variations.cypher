// question: Which classes set their instance variables in many different orders?
// param: dump dump - The dump to look at.
// param: limit int = 20 - Rows to return.
// needs: objects
// returns: class, variations, objects, bytes, address
// caveat: Only CRuby 3.2 and later have shapes. From 8 variations on, instances of a new shape keep their variables in
//   a table, which is larger and slower.
MATCH (class:Object {dump: $dump, class: 'Class'})
WHERE class.variations > 0
WITH class ORDER BY class.variations DESC, class.label, class.address LIMIT $limit
OPTIONAL MATCH (totals:Class:_Heapgraph {dump: $dump, name: class.label})
RETURN class.label AS class, class.variations AS variations, coalesce(totals.objects, 0) AS objects,
       coalesce(totals.bytes, 0) AS bytes, class.address AS address
ORDER BY variations DESC, class, address
