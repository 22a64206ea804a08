-- Each unique index: the values that it keeps unique, as a list of expressions, and the rows to
-- which it applies.
SELECT n.nspname, c.relname, x.relname,
       string_agg(format(CASE t.typname WHEN 'citext' THEN 'lower((%s)::text)'
                                        WHEN 'numeric' THEN 'trim_scale(%s)' ELSE '(%s)' END,
                         pg_get_indexdef(i.indexrelid, part.n, false)), ', ' ORDER BY part.n),
       coalesce(pg_get_expr(i.indpred, i.indrelid), 'true'), i.indnullsnotdistinct
FROM pg_index i
JOIN pg_class x ON x.oid = i.indexrelid
JOIN pg_class c ON c.oid = i.indrelid AND NOT c.relispartition
JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname !~ '^pg_'
CROSS JOIN generate_series(1, i.indnkeyatts) part(n)
JOIN pg_attribute a ON a.attrelid = i.indexrelid AND a.attnum = part.n
LEFT JOIN pg_attribute source ON source.attrelid = c.oid AND source.attnum = i.indkey[part.n - 1]
JOIN pg_type t ON t.oid = coalesce(source.atttypid, a.atttypid)
WHERE i.indisunique AND i.indisvalid
GROUP BY 1, 2, 3, 5, 6
ORDER BY 1, 2, 3
