-- Schema pgreshard and its relations and functions, as far as the current role can alter them.
-- The members of an extension (postgres_fdw) are not ours.
SELECT o.*, CASE kind WHEN 'SCHEMA' THEN acldefault('n', owner) WHEN 'TABLE' THEN acldefault('r', owner)
                      WHEN 'SEQUENCE' THEN acldefault('s', owner) ELSE acldefault('f', owner)
            END AS default_acl
FROM (SELECT tableoid, oid, 'SCHEMA', nspname, 'pgreshard', nspowner, nspacl
      FROM pg_namespace WHERE nspname = 'pgreshard'
      UNION ALL
      SELECT tableoid, oid, CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, relname,
             oid::regclass::text, relowner, relacl
      FROM pg_class WHERE relnamespace = to_regnamespace('pgreshard') AND relkind IN ('r', 'p', 'v', 'S')
      UNION ALL
      SELECT tableoid, oid, 'ROUTINE', proname, oid::regprocedure::text, proowner, proacl
      FROM pg_proc WHERE pronamespace = to_regnamespace('pgreshard')
     ) o(catalog, oid, kind, name, identity, owner, acl)
WHERE pg_has_role(owner, 'USAGE')
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = o.catalog AND objid = o.oid AND deptype = 'e')
