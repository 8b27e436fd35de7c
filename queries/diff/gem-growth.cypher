// question: Which gems gained the most memory between dumps, also of different deploys?
// param: dumps dumps - Two or more dumps, oldest first.
// param: limit int = 20 - Rows to return.
// needs: outline, gems
// returns: gem, versions, counts, bytes, growth_objects, growth_bytes, estimate
// caveat: Gems are matched by name, and billed as in `gem-costs`. It is an estimate only if a file was cut.
MATCH (gem:Gem:_Heapgraph) WHERE gem.dump IN $dumps
WITH gem.name AS name, collect(gem) AS found
WITH name, [dump IN $dumps | coalesce([gem IN found WHERE gem.dump = dump | gem {.*}][0], {objects: 0, bytes: 0})] AS series
WHERE any(each IN series WHERE each.bytes <> series[0].bytes OR coalesce(each.version, '') <> coalesce(series[0].version, ''))
RETURN name AS gem, [each IN series | each.version] AS versions,
       [each IN series | each.objects] AS counts, [each IN series | each.bytes] AS bytes,
       series[-1].objects - series[0].objects AS growth_objects, series[-1].bytes - series[0].bytes AS growth_bytes,
       EXISTS { MATCH (cut:Dump:_Heapgraph {partial: true}) WHERE cut.name IN $dumps } AS estimate
ORDER BY growth_bytes DESC, gem
LIMIT $limit
