-- The foreign servers that `query` has made: for the shard $1, or if that is empty, for all.
SELECT quote_ident(srvname) FROM pg_foreign_server
WHERE srvname::text ^@ 'pgreshard_' AND ($1 = '' OR srvname = ('pgreshard_' || $1)::name)
  AND pg_has_role(srvowner, 'USAGE')
ORDER BY 1
