-- Loads PL/pgSQL and the catalog entries of the most written tables into this backend's caches.
SET LOCAL lock_timeout = '10ms';
DO $$
DECLARE
    table_name text;
BEGIN
    FOR table_name IN
        SELECT t.tgrelid::regclass::text
        FROM pg_catalog.pg_trigger t JOIN pg_catalog.pg_proc p ON p.oid = t.tgfoid
        WHERE p.pronamespace = 'pgreshard'::regnamespace
          AND pg_catalog.has_table_privilege(t.tgrelid, 'SELECT')
        GROUP BY t.tgrelid
        ORDER BY pg_catalog.pg_stat_get_tuples_inserted(t.tgrelid) DESC
        LIMIT 50
    LOOP
        EXECUTE pg_catalog.format('SELECT FROM ONLY %s LIMIT 0', table_name);
    END LOOP;
END
$$
