-- Each relation that pg_dump can exclude by name, and the relation whose rule covers it: the root
-- of a partition, the table that owns a sequence, or else itself.
SELECT n.nspname, c.relname, root_schema.nspname, root.relname
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_depend owner ON c.relkind = 'S' AND owner.classid = c.tableoid AND owner.objid = c.oid
                         AND owner.refclassid = c.tableoid AND owner.deptype IN ('a', 'i')
JOIN pg_class root ON root.oid = coalesce(pg_partition_root(coalesce(owner.refobjid, c.oid))::oid, owner.refobjid, c.oid)
JOIN pg_namespace root_schema ON root_schema.oid = root.relnamespace
WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'f', 'm', 'v', 'S') AND c.relpersistence <> 't'
