-- The application's own objects that would go with ours, such as a policy that calls owns(), or a
-- foreign server that uses the postgres_fdw in our schema.
SELECT DISTINCT pg_describe_object(d.classid, d.objid, 0)
FROM pg_depend d
WHERE d.deptype = 'n'
  AND (d.refclassid, d.refobjid) IN (
      SELECT tableoid, oid FROM pg_proc WHERE pronamespace = to_regnamespace('pgreshard')
      UNION ALL
      SELECT tableoid, oid FROM pg_class WHERE relnamespace = to_regnamespace('pgreshard')
      UNION ALL
      SELECT tableoid, oid FROM pg_foreign_server WHERE srvname::text ^@ 'pgreshard_'
      UNION ALL
      SELECT w.tableoid, w.oid FROM pg_foreign_data_wrapper w JOIN pg_proc p ON p.oid = fdwhandler
      WHERE pronamespace = to_regnamespace('pgreshard'))
  AND d.classid NOT IN ('pg_foreign_data_wrapper'::regclass, 'pg_user_mapping'::regclass)
  AND (pg_identify_object(d.classid, d.objid, 0)).identity
      !~ '(^| )pgreshard\.|^(zz_)?pgreshard_[a-z_]+ on |^pg_temp'
  AND pg_describe_object(d.classid, d.objid, 0) !~ '^server pgreshard_'
ORDER BY 1
