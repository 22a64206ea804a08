-- $1: the tables to be filled. $2: the tenants that are coming. $3: the most bytes that such a table
-- may hold now. Returns nothing unless the shard serves nobody, and expects nobody else.
SELECT i.indexrelid::regclass::text, t.name, c.relname,
       pg_get_indexdef(i.indexrelid) ||
           format('; COMMENT ON INDEX %s IS %L', i.indexrelid::regclass,
                  obj_description(i.indexrelid, 'pg_class'))
FROM unnest($1::text[]) t(name)
JOIN pg_index i ON i.indrelid = t.name::regclass
JOIN pg_class c ON c.oid = i.indexrelid
WHERE NOT (i.indisunique OR i.indisexclusion OR i.indisclustered) AND i.indisvalid
  -- The definition does not say all there is to say about the others.
  AND c.relkind = 'i' AND c.reltablespace = 0
  AND NOT EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attstattarget >= 0)
  -- From 17 on, CREATE INDEX ignores the search path that a function's body may need.
  AND (current_setting('server_version_num')::integer < 170000 OR NOT EXISTS (
       SELECT FROM pg_depend d JOIN pg_proc p ON p.oid = d.refobjid
       WHERE d.classid = c.tableoid AND d.objid = c.oid AND d.refclassid = p.tableoid
         AND p.prolang NOT IN (12, 13) AND concat(p.proconfig) !~ '[{,]"?search_path='))
  AND pg_relation_size(i.indrelid) <= $3
  AND (SELECT name <> home FROM pgreshard.this_shard)
  AND NOT EXISTS (SELECT FROM pgreshard.guards WHERE state <> 'away' AND tenant <> ALL ($2::text[]))
