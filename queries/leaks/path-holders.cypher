// question: Which objects hold the instances of these owner paths, and how many in each dump?
// param: dumps dumps - The dumps to look at.
// param: keys list - Keys of owner paths.
// param: limit int = 5000 - Rows to return.
// needs: outline, roots
// returns: key, dump, role, kind, class, path, own_key, site, holders, objects, addresses, counts, lengths
// caveat: Lists only holders of several instances. Of more than 1,000 like holders it lists the fullest.
UNWIND $keys AS key
UNWIND $dumps AS dump
MATCH (holder:Holder)-[keeps:KEEPS]->(:OwnerPath {dump: dump, key: key})
RETURN key, dump, keeps.role AS role, holder.kind AS kind, holder.label AS class, holder.path AS path,
       holder.key AS own_key, holder.site AS site, holder.holders AS holders, keeps.objects AS objects,
       holder.addresses AS addresses, holder.counts AS counts, holder.lengths AS lengths
ORDER BY objects DESC, key, dump, path
LIMIT $limit
