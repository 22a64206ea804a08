-- The relations that the view pgreshard_query reads, as its stored parse tree names them: each
-- with its spelling, the root of its partitions, its query if it is a view, and its children.
SELECT n.nspname, c.relname, format('%I.%I', n.nspname, c.relname), root_schema.nspname,
       root.relname,
       CASE WHEN c.relkind = 'v' AND n.nspname NOT IN ('pg_catalog', 'information_schema', 'pgreshard')
            THEN rtrim(pg_get_viewdef(c.oid), ';') END,
       EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
       (WITH RECURSIVE heirs(id) AS (
            SELECT c.oid UNION SELECT inhrelid FROM pg_inherits, heirs WHERE inhparent = id)
        SELECT json_agg(id::bigint) FROM heirs WHERE c.relkind = 'r' AND id <> c.oid)
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_class root ON root.oid = coalesce(pg_partition_root(c.oid), c.oid)
JOIN pg_namespace root_schema ON root_schema.oid = root.relnamespace
WHERE c.oid <> 'pg_temp.pgreshard_query'::regclass
  AND c.oid = ANY (ARRAY(SELECT (regexp_matches(ev_action::text, ':relid (\d+)', 'g'))[1]::oid
                         FROM pg_rewrite WHERE ev_class = 'pg_temp.pgreshard_query'::regclass))
