-- The sequences that have one of the names $2, in the schema at the same position of $1, or in any
-- if that is empty. One that a default or an identity column draws from serves all tenants.
SELECT DISTINCT n.nspname, c.relname
FROM ROWS FROM (unnest($1::text[]), unnest($2::text[])) expected(schema_name, sequence_name)
JOIN pg_class c ON c.relname = sequence_name::name AND c.relkind = 'S' AND c.relpersistence <> 't'
JOIN pg_namespace n ON n.oid = c.relnamespace AND schema_name IN ('', n.nspname::text)
WHERE NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid
                                          AND classid = 'pg_attrdef'::regclass)
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid
                                          AND deptype = 'i')
ORDER BY 1, 2
