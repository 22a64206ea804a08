-- In the order of their creation: the name, the schema, its owner, and the version.
-- postgres_fdw is among them only if more than `query` uses it.
SELECT extname, nspname, pg_get_userbyid(nspowner), extversion
FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace
WHERE extname <> 'postgres_fdw'
   OR EXISTS (SELECT FROM pg_foreign_server WHERE NOT srvname::text ^@ 'pgreshard_')
ORDER BY e.oid
