-- The first three columns of pgreshard.migration_tables, for the present catalog. A fingerprint
-- changes with all that can change a table's values with no write that the fence sees.
SELECT c.oid AS relation, coalesce(pg_partition_root(c.oid)::oid, c.oid) AS root,
       CASE WHEN EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = 'pgreshard_insert')
            THEN hashtextextended(concat(c.relfilenode, ARRAY(
                SELECT (attnum, atttypid, atttypmod,
                        ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = atttypid ORDER BY oid))
                FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum)), 0)
       END AS fingerprint
FROM pg_class c
WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p') AND c.relpersistence <> 't'
  AND c.relnamespace <> 'pgreshard'::regnamespace
