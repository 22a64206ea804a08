-- The deferrable unique and exclusion constraints of each table or partition that stores rows.
-- Two rows collide if every operator holds between their values of its expression.
SELECT root_schema.nspname, root.relname, c.conrelid::regclass, c.conname,
       coalesce(pg_get_expr(i.indpred, i.indrelid), 'true'), i.indnullsnotdistinct,
       json_agg(json_build_object(
           'expression', pg_get_indexdef(i.indexrelid, part.n, false),
           'column', a.attname,
           'schema', o.oprnamespace::regnamespace,
           'operator', o.oprname) ORDER BY part.n)
FROM pg_constraint c
JOIN pg_class leaf ON leaf.oid = c.conrelid AND leaf.relkind = 'r'
JOIN pg_class root ON root.oid = coalesce(pg_partition_root(leaf.oid), leaf.oid)
JOIN pg_namespace root_schema ON root_schema.oid = root.relnamespace
JOIN pg_index i ON i.indexrelid = c.conindid
CROSS JOIN generate_series(1, i.indnkeyatts) part(n)
LEFT JOIN pg_attribute a ON a.attrelid = leaf.oid AND a.attnum = i.indkey[part.n - 1]
JOIN pg_opclass class ON class.oid = i.indclass[part.n - 1]
JOIN pg_operator o ON o.oid = coalesce(c.conexclop[part.n], (
    SELECT amopopr FROM pg_amop
    WHERE amopfamily = class.opcfamily AND amopstrategy = 3  -- a B-tree's equality
      AND amoplefttype = class.opcintype AND amoprighttype = class.opcintype))
WHERE c.condeferrable AND c.contype IN ('p', 'u', 'x')
GROUP BY 1, 2, 3, 4, 5, 6
