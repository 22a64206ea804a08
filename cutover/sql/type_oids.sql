-- The names and OIDs of the types of the application's columns that are not built in, and of their
-- arrays. Empty if there are none.
SELECT coalesce(string_agg(concat_ws(' ', t.typnamespace::regnamespace, t.typname, t.oid, t.typarray), ','
                           ORDER BY t.oid), '')
FROM pg_type t
WHERE t.oid IN (
    SELECT a.atttypid FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid
    WHERE a.atttypid >= 16384 AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't'
      AND c.relnamespace <> 'pgreshard'::regnamespace)
