-- The statements that give each pgreshard_object its expected privileges. NULL if none is needed.
WITH public_object(kind, name, privilege) AS (
    VALUES ('SCHEMA', 'pgreshard', 'USAGE'), ('TABLE', 'routes', 'SELECT'), ('TABLE', 'splits', 'SELECT')
    UNION ALL
    -- What the fence and postgres_fdw call as another role, and the documented functions.
    SELECT 'ROUTINE', unnest(ARRAY['fence', 'fence_parts', 'fence_is_up', 'fence_passed', 'admit',
                                   'owns', 'owns_base', 'assert_owner', 'part', 'route',
                                   'fence_joined', 'pin_tenant', 'pin_reads',
                                   'get_application_search_path', 'wait_for_reference']), 'EXECUTE'
    UNION
    SELECT kind, name, 'EXECUTE' FROM pgreshard_object WHERE kind = 'ROUTINE' AND name ^@ 'fenced_tenants_'
),
default_grant AS (
    SELECT a.grantee, a.privilege_type
    FROM pg_default_acl d, aclexplode(d.defaclacl) a
    WHERE d.defaclnamespace IN (0, to_regnamespace('pgreshard')) AND d.defaclobjtype IN ('r', 'S')
),
reader AS MATERIALIZED (
    SELECT r.oid FROM pg_roles r
    WHERE NOT r.rolsuper AND (
        r.rolname IN (TABLE backup_role)
        -- A database without tables, such as a separate directory, has only these signs of who
        -- backs it up: its owner, and default privileges that are read-only.
        OR NOT EXISTS (TABLE tenant_table) AND (
            r.oid = (SELECT datdba FROM pg_database WHERE datname = current_database())
            OR (SELECT bool_and(privilege_type = 'SELECT') FROM default_grant WHERE grantee = r.oid)))
),
-- A role that inherits SELECT gets no grant of its own, which would stand in the way of DROP ROLE.
direct_reader AS MATERIALIZED (
    SELECT r.oid FROM reader r, pgreshard_object s
    WHERE s.kind = 'SCHEMA' AND NOT pg_has_role(r.oid, s.owner, 'USAGE')
      AND NOT pg_has_role(r.oid, 'pg_read_all_data', 'USAGE')
      AND NOT EXISTS (SELECT FROM reader other
                      WHERE other.oid <> r.oid AND pg_has_role(r.oid, other.oid, 'USAGE'))
),
expected(kind, identity, grantee, privilege, is_grantable) AS (
    SELECT kind, identity, owner, a.privilege_type, false
    FROM pgreshard_object, aclexplode(default_acl) a WHERE a.grantee = owner
    UNION
    SELECT kind, identity, 0, privilege, false FROM pgreshard_object JOIN public_object USING (kind, name)
    UNION
    SELECT kind, identity, r.oid, 'SELECT', false FROM pgreshard_object, direct_reader r
    WHERE kind IN ('TABLE', 'SEQUENCE') AND r.oid <> owner
    UNION
    -- Creating or attaching a partition clones its parent's triggers, which needs EXECUTE.
    SELECT kind, identity, t.relowner, 'EXECUTE', false
    FROM pgreshard_object o, (SELECT DISTINCT relowner FROM tenant_table WHERE is_fenced) t
    WHERE kind = 'ROUTINE' AND name ~ '^fence_' AND t.relowner <> o.owner
),
actual AS (
    SELECT kind, identity, a.grantee, a.privilege_type AS privilege, a.is_grantable
    FROM pgreshard_object, aclexplode(coalesce(acl, default_acl)) a WHERE a.grantor = owner
),
-- An administrator's own grant to read stays, for a monitoring role for example. One that default
-- privileges made does not, nor one to a role that row-level security has restricted since.
restricted_role(oid) AS MATERIALIZED (
    SELECT grantee FROM default_grant
    UNION
    SELECT r.oid FROM pg_roles r
    WHERE r.oid NOT IN (TABLE reader) AND EXISTS (
        SELECT FROM tenant_table t WHERE t.relrowsecurity AND has_table_privilege(r.oid, t.oid, 'SELECT'))
),
change(is_grant, template, kind, identity, grantee, privilege) AS (
    SELECT false, 'REVOKE %s ON %s %s FROM %s CASCADE;', kind, identity, grantee, privilege
    FROM (TABLE actual EXCEPT TABLE expected) extra
    WHERE is_grantable OR (kind, privilege) <> ('SCHEMA', 'USAGE')
                          AND (privilege <> 'SELECT' OR grantee IN (TABLE restricted_role))
    UNION ALL
    SELECT true, 'GRANT %s ON %s %s TO %s;', kind, identity, grantee, privilege
    FROM (TABLE expected EXCEPT TABLE actual) missing
)
SELECT string_agg(format(template, privilege, kind, identity,
                         coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC')), ''
                  ORDER BY is_grant, identity, grantee, privilege)
FROM change
