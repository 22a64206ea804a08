-- $1: the tenant tables. $2: our publications, first the one for all actions.
-- Returns a ShardFingerprint (copier/fingerprints/stream_fingerprint.hpp) as JSON. Takes no lock.
WITH RECURSIVE tree(root, oid, bounds, links, is_default) AS (
    SELECT name, to_regclass(name)::oid, '' COLLATE "C", '' COLLATE "C", false FROM unnest($1::text[]) name
    UNION ALL
    SELECT root, c.oid, concat(bounds, '/', bound), concat(links, '/', h.xmin), is_default OR bound = 'DEFAULT'
    FROM tree JOIN pg_inherits h ON h.inhparent = tree.oid JOIN pg_class c ON c.oid = h.inhrelid,
         pg_get_expr(c.relpartbound, 0) bound
    WHERE c.relispartition AND NOT h.inhdetachpending
),
members AS MATERIALIZED (
    SELECT prrelid AS oid, sum(r.oid::bigint) AS ids
    FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid
    WHERE p.pubname = ANY ($2::name[]) GROUP BY 1
),
relations AS (
    SELECT tree.*, c.relname, c.relnamespace, c.relkind, c.relispartition,
           concat_ws('/', c.oid, c.relfilenode, c.relreplident, links, members.ids,
               -- Without each trigger of its fence, the application could write to the copy. A new
               -- partition gets its statement triggers later, so their absence is no change.
               ARRAY(SELECT (tgname, tgenabled) FROM pg_trigger
                     WHERE tgrelid = c.oid AND (tgname ^@ 'pgreshard' OR tgname ^@ 'zz_pgreshard')
                       AND (tgenabled <> 'O' OR (bounds = '' OR tgtype & 1 = 1)
                            AND tgname ~ '^(zz_)?pgreshard_(insert|update|delete|truncate|statement)$')
                     ORDER BY tgname)) AS storage
    FROM tree JOIN pg_class c USING (oid) LEFT JOIN members USING (oid)
),
columns AS NOT MATERIALIZED (
    SELECT attrelid, attnum, (attname, atttypid, atttypmod, attcollation, attgenerated, attidentity) AS definition
    FROM pg_attribute WHERE attnum > 0
),
leaves AS (
    SELECT root, jsonb_object_agg(hashtextextended(bounds, 0), jsonb_build_object(
               'oid', r.oid::bigint, 'schema', n.nspname, 'name', relname, 'is_default', is_default,
               'storage', hashtextextended(storage, 0))) AS by_bounds
    FROM relations r JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relispartition AND relkind <> 'p' GROUP BY root
)
SELECT jsonb_build_object(
    'publications', (
        SELECT concat(sum(hashtext(concat(oid, '.', xmin, '.',
            -- One that PublicationMonitor has suspended must not even equal itself.
            CASE WHEN pubname = ($2::name[])[1] AND NOT pubupdate THEN random() END))))
        FROM pg_publication WHERE pubname = ANY ($2::name[])),
    'types', (
        SELECT coalesce(jsonb_object_agg(id, hashtextextended(definition, 0)), '{}')
        FROM (SELECT 'label ' || oid, enumlabel::text FROM pg_enum
              UNION ALL
              SELECT 'composite ' || oid,
                     ARRAY(SELECT definition FROM columns WHERE attrelid = c.oid ORDER BY attnum)::text
              FROM pg_class c WHERE relkind = 'c' AND oid >= 16384) types(id, definition)),
    'tables', (
        SELECT coalesce(jsonb_object_agg(root, jsonb_build_object(
                   'oid', oid::bigint,
                   'definition', hashtextextended(concat(storage,
                       ARRAY(SELECT definition FROM columns WHERE attrelid = oid ORDER BY attnum),
                       (SELECT count(*) FROM pg_index
                        WHERE indrelid = oid AND indisunique AND indisexclusion)), 0),
                   'leaves', coalesce(by_bounds, '{}'))), '{}')
        FROM relations LEFT JOIN leaves USING (root) WHERE bounds = ''))
