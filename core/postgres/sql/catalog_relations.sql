-- Every relation of the application, each root before its partitions.
SELECT c.oid, coalesce(pg_partition_root(c.oid)::oid, c.oid) AS root, n.nspname, c.relname,
       c.relkind, c.relreplident, c.relpersistence = 'p' AND c.relkind <> 'f',
       -- pg_relation_size raises an error on an unknown relpersistence, which a check reports.
       CASE WHEN c.relpersistence IN ('p', 'u') THEN
         pg_relation_size(c.oid) + coalesce(pg_relation_size(nullif(c.reltoastrelid, 0)), 0)
       ELSE 0 END,
       c.reltuples
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'f', 'm')
  AND c.relpersistence <> 't'
  AND n.nspname NOT IN ('pg_catalog', 'information_schema', 'pgreshard')
  AND NOT EXISTS (SELECT FROM pg_depend d
                  WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e'
                  OFFSET 0)
ORDER BY c.relispartition, n.nspname, c.relname
