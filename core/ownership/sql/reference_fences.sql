-- The schema and name of each table whose reference rows have a fence, enabled or not, and whether
-- that fence rejects writes to all of its rows.
SELECT n.nspname, c.relname, bool_or(p.proname = 'fence_reference')
FROM pg_trigger t
JOIN pg_class c ON c.oid = t.tgrelid AND NOT c.relispartition
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_proc p ON p.oid = t.tgfoid
WHERE t.tgname = 'zz_pgreshard_update' OR t.tgname = 'pgreshard_update' AND p.proname = 'fence_reference'
GROUP BY 1, 2
