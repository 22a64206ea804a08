-- $1: a table. $2: the name of a unique or exclusion index on it or on one of its partitions.
-- Returns the statements that replace it with one that allows repeats.
SELECT CASE WHEN k.oid IS NULL THEN format('DROP INDEX %s CASCADE;', c.oid::regclass)
            ELSE format('ALTER TABLE %s DROP CONSTRAINT %I CASCADE;', i.indrelid::regclass, k.conname) END
       || regexp_replace(regexp_replace(pg_get_indexdef(c.oid), '^CREATE UNIQUE', 'CREATE'),
                         format('^(CREATE INDEX .{%s} ON) ONLY ', length(quote_ident(c.relname))), '\1 ')
FROM pg_index i
JOIN pg_class c ON c.oid = i.indexrelid
LEFT JOIN pg_constraint k ON k.conindid = c.oid AND k.contype IN ('p', 'u', 'x')
WHERE c.relname = $2 AND coalesce(pg_partition_root(i.indrelid), i.indrelid) = $1::regclass
