-- Takes the output of pg_restore --list, and keeps the entries that this database should get.
-- An entry reads "TYPE SCHEMA NAME OWNER", with - for no schema. $2 has "SCHEMA NAME" for the members of
-- extensions.
SELECT string_agg(line, E'\n' ORDER BY place)
FROM string_to_table($1, E'\n') WITH ORDINALITY listing(line, place),
     substring(line FROM '^\d+; \d+ \d+ (.*)$') entry
WHERE entry !~ '^TRIGGER .* pgreshard_(immutable_)?(insert|update|delete|truncate) '
  AND entry !~ '^TRIGGER .* pgreshard_(share|hide)_[a-z]+ '
  AND entry !~ '^((COMMENT - )?EVENT TRIGGER|COMMENT - EXTENSION|ACL pg_catalog) '
  -- What `query` needs stays on home.
  AND entry !~ '^(SERVER -|ACL - FOREIGN SERVER|USER MAPPING - .* SERVER) "?pgreshard_'
  AND (entry !~ '^(EXTENSION -|ACL - FOREIGN DATA WRAPPER) postgres_fdw '
       OR $1 ~ '\d SERVER - (?!pgreshard_)')
  -- A superuser owns the members of an extension.
  AND (current_setting('is_superuser')::boolean OR NOT entry ^@ 'ACL '
       OR regexp_replace(entry, '^ACL (\S+) [A-Z]+ ([^ (.]+).*', '\1 \2') <> ALL ($2::text[]))
  -- A schema that exists already, as public does, stays as its owner made it.
  AND NOT EXISTS (SELECT FROM pg_namespace
                  WHERE starts_with(entry, format('SCHEMA - %s ', nspname))
                     OR starts_with(entry, format('COMMENT - SCHEMA %I ', nspname))
                     OR starts_with(entry, format('ACL - SCHEMA %I ', nspname))
                        AND NOT pg_has_role(nspowner, 'USAGE'))
  AND (entry !~ '^DEFAULT ACL '
       OR EXISTS (SELECT FROM pg_roles
                  WHERE right(entry, length(rolname) + 1) = ' ' || rolname AND pg_has_role(oid, 'USAGE')))
