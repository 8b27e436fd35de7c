// question: Where does the heap grow from dump to dump, and how steadily?
// param: dumps dumps - Two or more dumps of one process, oldest first.
// param: min_bytes int = 2048 - The least growth in one interval that counts.
// param: limit int = 60 - Rows to return.
// needs: outline, roots
// returns: key, path, class, origin, grows_by, trend, is_slight, steps, growth_bytes, ancestors, addresses, owner_path, owner_addresses
// caveat: A path too small to be in an earlier outline counts as 0 here; path-history has its exact figures.
//   A bounded cache that is still filling looks like a leak.
MATCH (last:OwnerPath {dump: $dumps[-1]})
WHERE last.key IS NOT NULL AND last.folded IS NULL
OPTIONAL MATCH (first:OwnerPath {dump: $dumps[0], key: last.key})
WITH last, first
WHERE first IS NULL OR last.instances > first.instances OR last.used_bytes >= first.used_bytes + $min_bytes
   OR last.largest >= first.largest + $min_bytes
OPTIONAL MATCH (owner)-[:HOLDS]->(last)
WITH last, owner WHERE last.start <> 'unreachable'
CALL (last, owner) {
  UNWIND $dumps AS dump
  OPTIONAL MATCH (path:OwnerPath {dump: dump, key: last.key})
  OPTIONAL MATCH (above:OwnerPath {dump: dump, key: owner.key})
  RETURN collect(coalesce(path.instances, 0)) AS counts, collect(coalesce(path.used_bytes, 0)) AS own,
         collect(coalesce(path.total_used_bytes, 0)) AS total, collect(coalesce(path.widest, 0)) AS widest,
         collect(coalesce(path.largest, 0)) AS largest, collect(coalesce(above.instances, 0)) AS owners
}
// Instances multiply under holders that stay the same, or under one that keeps getting fuller.
// Spread over many holders, a few percent more is slight: it may be the noise of turnover.
WITH *, widest[-1] > widest[-2] AND widest[-1] >= 1.2 * widest[0] + 4 AS fuller,
     owners[-1] <= owners[-2] OR owners[-2] = 0 AND owners[-1] * 8 <= counts[-1] AS same_owners
UNWIND [
  {by: 'number', sizes: CASE WHEN total[-1] - total[0] >= own[-1] - own[0] THEN total ELSE own END, rate: counts,
   counts: counts[-1] > counts[0] AND (fuller OR same_owners),
   is_slight: owners[-1] >= 20 AND counts[-1] < 1.1 * counts[0]},
  {by: 'size', sizes: largest, rate: largest,
   counts: counts[-2] > 0 AND largest[-1] - largest[0] >= 0.5 * (own[-1] - own[0]),
   is_slight: counts[-1] >= 20},
  {by: 'size', sizes: own, rate: own,
   counts: counts[-1] = counts[-2] AND largest[-1] - largest[0] < 0.5 * (own[-1] - own[0]),
   is_slight: counts[-1] >= 20 AND own[-1] < 1.1 * own[0]}
] AS measure
WITH last, owner, measure.by AS grows_by, measure.sizes AS sizes, measure.rate AS rate,
     measure.is_slight AS is_slight, size($dumps) AS dumps
WHERE measure.counts
WITH *, [i IN range(1, dumps - 1) | rate[i] - rate[i - 1]] AS steps,
     [i IN range(1, dumps - 1) | rate[i] > rate[i - 1] AND sizes[i] - sizes[i - 1] >= $min_bytes] AS grew,
     (dumps - 1) / 2 AS middle
WITH *, [step IN steps[..-1] WHERE step > 0] AS earlier,
     steps[-1] > 0 AND all(before IN rate[..-1] WHERE before < rate[-1]) AS at_peak,
     dumps > 2 AND grew[-2] AND grew[-1]
       // Over many dumps, a slow or uneven leak still shows in both halves.
       OR dumps > 3 AND sizes[middle] - sizes[0] >= $min_bytes AND sizes[-1] - sizes[middle] >= $min_bytes
          AND 3 * size([step IN steps WHERE step > 0]) >= 2 * size(steps) AS sustained
WITH *, CASE
  WHEN dumps = 2 THEN CASE WHEN grew[0] THEN 'grew' END
  WHEN NOT (at_peak AND sustained) THEN CASE
    WHEN at_peak AND grew[-1] AND sizes[-1] - sizes[-2] >= 32 * $min_bytes THEN 'started'
    WHEN NOT grew[-1] AND sizes[-1] - sizes[0] >= 8 * $min_bytes THEN 'stopped' END
  WHEN all(step IN earlier WHERE steps[-1] < 0.1 * step) AND sizes[-1] - sizes[-2] < 16 * $min_bytes THEN 'stopped'
  WHEN all(step IN earlier WHERE steps[-1] < 0.5 * step) THEN 'slowing'
  WHEN steps[-1] < 0.5 * steps[0] AND all(i IN range(1, size(steps) - 1) WHERE steps[i] < 0.85 * steps[i - 1]) THEN 'slowing'
  ELSE 'steady' END AS trend
WHERE trend IS NOT NULL AND NOT (is_slight AND trend = 'stopped')
RETURN last.key AS key, last.text AS path, last.label AS class, last.origin AS origin, grows_by, trend, is_slight, steps,
       sizes[-1] - sizes[0] AS growth_bytes,
       COLLECT { MATCH (ancestor)-[:HOLDS*1..50]->(last) RETURN ancestor.key } AS ancestors,
       last.addresses AS addresses, owner.text AS owner_path, owner.addresses AS owner_addresses
ORDER BY trend = 'steady' DESC, is_slight AND grows_by = 'number', trend = 'stopped', growth_bytes DESC, key
LIMIT $limit
