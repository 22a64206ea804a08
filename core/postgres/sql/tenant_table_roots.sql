-- The tables whose keys schema pgreshard can hold: the fenced ones or, in a database without a
-- fence, all of the application's.
WITH application_table AS (
    SELECT c.oid, c.relnamespace, c.relowner, c.relrowsecurity,
           c.oid IN (SELECT tgrelid FROM pg_trigger 
                     WHERE tgname IN ('pgreshard_truncate', 'pgreshard_share_truncate')) AS is_fenced
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition
      AND n.nspname !~ '^(pg_|pgreshard$|information_schema$)'
      AND NOT EXISTS (SELECT FROM pg_depend
                      WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
)
SELECT * FROM application_table
WHERE is_fenced OR NOT EXISTS (SELECT FROM application_table WHERE is_fenced)
