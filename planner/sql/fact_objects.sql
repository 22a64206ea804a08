-- The common table expressions of the fact_*.sql queries; see planner/differences/facts.hpp.
-- $1: name patterns of the per-tenant sequences, which are left out.
this_database AS (SELECT * FROM pg_database WHERE datname = current_database()),
user_schema AS (SELECT * FROM pg_namespace WHERE nspname !~ '^(pg_|pgreshard$|information_schema$)'),
user_object AS MATERIALIZED (
  -- `key` names the object as GRANT does.
  SELECT o.*, n.nspname, coalesce(acl, acldefault(acl_type::"char", owner)) AS privileges,
         -- An extension, or another object, determines its owner.
         EXISTS (SELECT FROM pg_depend d
                 WHERE d.classid = catalog AND d.objid = o.oid
                   AND (deptype = 'e' OR acl_type = 's' AND deptype IN ('a', 'i')
                        OR acl_type = 'f' AND deptype = 'i') OFFSET 0) AS is_dependent
  FROM (SELECT c.tableoid, c.oid, root.relnamespace, root.relname::text,
               CASE c.relkind WHEN 'S' THEN 'SEQUENCE ' ELSE 'TABLE ' END || c.oid::regclass,
               c.relowner, c.relacl, CASE c.relkind WHEN 'S' THEN 's' ELSE 'r' END
        FROM pg_class c
        JOIN pg_class root ON root.oid = CASE WHEN c.relispartition THEN pg_partition_root(c.oid) ELSE c.oid END
        WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
          AND NOT (c.relkind = 'S' AND c.relname::text LIKE ANY (ARRAY(
              SELECT replace(regexp_replace(pattern, '[\\_%]', '\\\&', 'g'), '*', '%')
              FROM unnest($1::text[]) pattern)))
        UNION ALL
        SELECT tableoid, oid, pronamespace, NULL, 'ROUTINE ' || oid::regprocedure, proowner, proacl, 'f'
        FROM pg_proc WHERE oid >= 16384
        UNION ALL
        SELECT tableoid, oid, typnamespace, NULL, 'TYPE ' || oid::regtype, typowner, typacl, 'T'
        FROM pg_type t
        WHERE oid >= 16384 AND (typtype IN ('e', 'd', 'r')
                                OR (SELECT relkind FROM pg_class WHERE oid = t.typrelid) = 'c')
        UNION ALL
        SELECT 'pg_namespace'::regclass::oid, oid, oid, NULL, format('SCHEMA %I', nspname), nspowner, nspacl, 'n'
        FROM user_schema
       ) o(catalog, oid, namespace, relation, key, owner, acl, acl_type)
  JOIN user_schema n ON n.oid = namespace
),
user_relation AS (SELECT * FROM user_object WHERE relation IS NOT NULL),
-- The tables whose rows are compared: those that an extension marks as configuration, and the
-- migration ledgers whose schemas are $2 and whose names are $3.
compared_table AS (
  SELECT r.*, kind, condition,
         has_schema_privilege(namespace, 'USAGE') AND has_table_privilege(r.oid, 'SELECT')
           AND NOT row_security_active(r.oid) AS is_readable
  FROM (SELECT 'extension-data', config.oid, condition
        FROM pg_extension, unnest(extconfig, extcondition) config(oid, condition)
        UNION ALL
        SELECT 'ledger', oid, ''
        FROM user_relation JOIN unnest($2::text[], $3::text[]) ledger(nspname, relation) USING (nspname, relation)
       ) listed(kind, oid, condition)
  JOIN user_relation r USING (oid)
  -- pg_cron marks its log as configuration too.
  WHERE acl_type = 'r' AND key <> 'TABLE cron.job_run_details'
),
-- Each has a key, the schema and relation that `ignore` rules match, and whether this role may alter it.
container(key, nspname, relation, is_alterable) AS (
  SELECT key, nspname::text, relation, pg_has_role(owner, 'USAGE') FROM user_object
  UNION ALL
  SELECT 'rows of ' || key, nspname, relation, has_table_privilege(oid, 'INSERT')
  FROM compared_table WHERE is_readable
  UNION ALL
  SELECT 'role ' || rolname, NULL, NULL, pg_has_role(oid, 'USAGE') FROM pg_roles
  UNION ALL
  SELECT 'database', NULL, NULL, pg_has_role(datdba, 'USAGE') FROM this_database
  UNION ALL
  SELECT key, NULL, NULL, is_alterable
  FROM pg_roles, LATERAL (VALUES ('superuser', rolsuper), ('CREATEROLE', rolsuper OR rolcreaterole)) r(key, is_alterable)
  WHERE rolname = current_user
)
