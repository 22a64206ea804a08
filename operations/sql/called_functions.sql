-- The functions that the view pgreshard_query calls, also through operators and casts. pg_depend
-- would leave out the built-in ones, so they are taken from its stored parse tree.
SELECT p.proname, p.prokind = 'a' AS aggregates,
       p.proretset OR p.provolatile = 'v' AS varies,
       p.provolatile = 'v' AND NOT (built_in AND p.proname IN (
           'random', 'clock_timestamp', 'gen_random_uuid', 'pg_sleep')) AS may_write,
       CASE WHEN built_in THEN p.proname ~ '_to_xml'
            -- An extension's compiled function of single values is taken to read no table.
            ELSE p.provolatile <> 'i' AND NOT EXISTS (
                SELECT FROM pg_depend d
                JOIN pg_language l ON l.oid = p.prolang AND l.lanname IN ('c', 'internal')
                WHERE d.classid = p.tableoid AND d.objid = p.oid AND d.deptype = 'e'
                  AND NOT p.proretset) END AS may_read
FROM pg_proc p, LATERAL (SELECT p.pronamespace = 'pg_catalog'::regnamespace) origin(built_in)
WHERE p.oid = ANY (ARRAY(
    SELECT (regexp_matches(ev_action::text, ':(?:funcid|opfuncid|aggfnoid|winfnoid) (\d+)', 'g'))[1]::oid
    FROM pg_rewrite WHERE ev_class = 'pg_temp.pgreshard_query'::regclass))
