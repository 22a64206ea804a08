-- Replacements in a script of pg_restore, so that it runs here. $1: home's superusers. $2, $3 and $4 are
-- parallel: the names, schemas and versions of its extensions.
-- The objects of a superuser stay with the current role, which cannot give them away.
SELECT 'owner', format(' OWNER TO %I;', name), NULL
FROM unnest($1::text[]) name
WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = name AND pg_has_role(oid, 'USAGE'))
UNION ALL
-- pg_dump leaves the version to the server's default.
SELECT 'version', statement || ';', format('%s VERSION %L;', statement, version)
FROM unnest($2::text[], $3::text[], $4::text[]) home(name, schema_name, version)
JOIN (SELECT name::text, version FROM pg_available_extension_versions) available USING (name, version),
     format('CREATE EXTENSION IF NOT EXISTS %I WITH SCHEMA %I', name, schema_name) statement
