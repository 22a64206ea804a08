-- $1 and $2: the schemas and names of the `seed` rules. An empty schema stands for any.
SELECT c.oid::regclass FROM unnest($1::text[], $2::text[]) seed(schema, name)
JOIN pg_class c ON c.relname = seed.name AND c.relkind IN ('r', 'p') AND c.relpersistence <> 't'
JOIN pg_namespace n ON n.oid = c.relnamespace AND seed.schema IN ('', n.nspname)
WHERE has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
ORDER BY c.oid
