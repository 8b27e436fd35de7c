// question: Which lines gained the most memory between dumps?
// param: dumps dumps - Two or more dumps, oldest first.
// param: limit int = 20 - Rows to return.
// needs: outline, tracing
// returns: site, method, class, counts, bytes, growth_objects, growth_bytes, estimate
// caveat: A figure is null where the site is under the dump's `site_threshold_bytes`. Growth from or to such a
//   figure is an estimate, off by less than that.
MATCH (site:Site:_Heapgraph) WHERE site.dump IN $dumps
WITH site.file AS file, collect(site) AS sites, collect(CASE WHEN site.folded THEN site.dump END) AS folded_in
UNWIND [site IN sites WHERE site.folded IS NULL] AS site
WITH file, folded_in, site.label AS label, site.method AS method, site.class AS class, collect(site) AS found
WITH label, method, class, [dump IN $dumps | coalesce(
  [site IN found WHERE site.dump = dump | [site.objects, site.bytes]][0],
  CASE WHEN dump IN folded_in THEN [null, null] ELSE [0, 0] END
)] AS series
WITH label, method, class, [each IN series | each[0]] AS counts, [each IN series | each[1]] AS bytes
WHERE any(each IN bytes WHERE coalesce(each <> bytes[0], true)) OR any(each IN counts WHERE each <> counts[0])
RETURN label AS site, method, class, counts, bytes, coalesce(counts[-1], 0) - coalesce(counts[0], 0) AS growth_objects,
       coalesce(bytes[-1], 0) - coalesce(bytes[0], 0) AS growth_bytes,
       bytes[0] + bytes[-1] IS NULL OR EXISTS { MATCH (cut:Dump:_Heapgraph {partial: true}) WHERE cut.name IN $dumps } AS estimate
ORDER BY growth_bytes DESC, site, class, method
LIMIT $limit
