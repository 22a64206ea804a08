-- $1: the tenant tables. $2: our publications.
-- One shard's part of the fingerprint that release 0.2.0 stored for a stream. It is read once, to
-- tell whether such a stream can be resumed, so its value must never change.
SELECT concat(sum(columns + storage), '/',
              (SELECT sum(hashtext(concat(oid, enumlabel))) FROM pg_enum), '/',
              (SELECT sum(hashtext(concat(p.oid, '.', p.xmin, '.',
                   CASE WHEN p.pubname = ($2::name[])[1] AND NOT p.pubupdate THEN random() END, (
                   SELECT sum(hashoid(r.oid)) FROM pg_publication_rel r WHERE r.prpubid = p.oid))))
               FROM pg_publication p WHERE p.pubname = ANY ($2::name[])))
FROM (
    SELECT hashtextextended(concat(c.oid, c.relname, c.relnamespace, c.relreplident, coalesce((
               SELECT array_agg((a.attname, a.atttypid, a.atttypmod, a.attgenerated, a.attidentity)
                                ORDER BY a.attnum)
               FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0), '{}')), 0)::numeric,
           hashtextextended(concat(c.oid, '/', c.relfilenode, (
               SELECT sum(hashtext(concat(h.xmin, h.inhdetachpending)))
               FROM pg_inherits h WHERE h.inhrelid = c.oid), (
               SELECT sum(hashtext(concat(t.tgname, t.tgenabled)))
               FROM pg_trigger t WHERE t.tgrelid = c.oid AND t.tgname ^@ 'pgreshard'), (
               -- Release 0.2.0 copied a table with a temporal key by other rules.
               SELECT 'temporal' FROM pg_index i
               WHERE i.indrelid = c.oid AND i.indisunique AND i.indisexclusion LIMIT 1)), 0)
    FROM pg_class c
    WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'c') AND c.relpersistence <> 't'
      AND c.relnamespace <> 'pgreshard'::regnamespace
      AND (c.relkind = 'c' OR coalesce(pg_partition_root(c.oid), c.oid) IN (
               SELECT to_regclass(name) FROM unnest($1::text[]) name))
) relations(columns, storage)
