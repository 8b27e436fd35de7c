// question: How many reachable instances do these classes have in each dump, whoever holds them?
// param: dumps dumps - The dumps to compare.
// param: classes list - Class names.
// param: limit int = 200 - Rows to return.
// needs: outline, roots
// returns: class, counts
UNWIND $classes AS class
CALL (class) {
  UNWIND $dumps AS dump
  OPTIONAL MATCH (found:Class:_Heapgraph {dump: dump, name: class})
  RETURN collect(coalesce(found.reachable_objects, 0)) AS counts
}
RETURN class, counts
LIMIT $limit
