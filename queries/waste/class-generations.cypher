// question: In which GC generations were the instances of a class made, newest first?
// param: dump dump - The dump to look at.
// param: class class - The class's full name.
// param: limit int = 50 - Rows to return.
// needs: objects, tracing
// returns: generation, objects, bytes
// caveat: A leak leaves some in every generation. Instances from before tracing began come last, without one.
MATCH (instance:Object {dump: $dump, class: $class})
RETURN instance.generation AS generation, count(*) AS objects, sum(instance.bytes) AS bytes
ORDER BY coalesce(generation, -1) DESC
LIMIT $limit
