-- Each schema and name prefix that is followed by the regular expression $3 in the names of sequences
-- that nothing depends on, and whether a trigger function of the table $4 creates sequences and has
-- the prefix. Without such a trigger, one sequence is no family. $1 and $2 are as in
-- moving_sequences.sql.
SELECT nspname, prefix, is_created_by_trigger
FROM (SELECT n.nspname, prefix, count(*) AS sequence_count
      FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,
           left(c.relname::text, -length(substring(c.relname::text FROM '(' || $3::text || ')$'))) prefix
      WHERE c.relkind = 'S' AND c.relpersistence <> 't' AND n.nspname <> 'pgreshard'
        AND prefix <> '' AND strpos(prefix, '*') = 0
        AND NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid)
        AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid
                                                AND deptype IN ('i', 'e'))
        AND NOT EXISTS (SELECT FROM ROWS FROM (unnest($1::text[]), unnest($2::text[])) listed(schema_name, expression)
                        WHERE schema_name IN ('', n.nspname::text) AND c.relname::text ~ expression)
      GROUP BY 1, 2) families,
     LATERAL (SELECT EXISTS (SELECT FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid
                             WHERE t.tgrelid = $4::oid AND p.prosrc ~* '\mcreate\s+sequence\M'
                               AND strpos(lower(p.prosrc), lower(prefix)) > 0)) creator(is_created_by_trigger)
WHERE sequence_count > 1 OR is_created_by_trigger
ORDER BY 1, 2
