-- Takes the output of pg_restore --list, and keeps the entries that are the application's own.
-- $2 and $3: the schemas and name patterns of sequences.per_tenant, whose names have tenant ids.
WITH tenant_sequences AS (
    SELECT nspname || ' ' || relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    JOIN unnest($2::text[], $3::text[]) pattern(schema, expression) ON schema IN ('', nspname) AND relname ~ expression
    WHERE relkind = 'S')
SELECT string_agg(line, E'\n' ORDER BY line_number)
FROM string_to_table($1, E'\n') WITH ORDINALITY listing(line, line_number),
     substring(line FROM '^\d+; \d+ \d+ (.*)$') entry
WHERE entry !~ '^TRIGGER .* (zz_)?pgreshard_[a-z_]+ '
  AND entry !~ '^(SERVER -|USER MAPPING - .* SERVER) "?pgreshard_'
  AND (entry !~ '^(SEQUENCE|COMMENT \S+ SEQUENCE) '
       OR regexp_replace(entry, '^(?:SEQUENCE (?:OWNED BY )?(\S+)|COMMENT (\S+) SEQUENCE) "?(.*[^"])"? \S+$', '\1\2 \3')
          NOT IN (TABLE tenant_sequences))
  -- `query` has created this extension if it is in our schema, or serves only our servers.
  AND (entry !~ '^(COMMENT - EXTENSION|EXTENSION -) postgres_fdw '
       OR $1 ~ '\d SERVER - (?!pgreshard_)'
       OR $1 !~ '\d SERVER - pgreshard_' AND NOT EXISTS (
           SELECT FROM pg_extension WHERE extname = 'postgres_fdw' AND extnamespace = to_regnamespace('pgreshard')))
