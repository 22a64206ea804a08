-- The statements that give each pgreshard_object to the owner of the tenant tables, because a dump
-- names every object's owner and only a member of that role can restore it. NULL if none is needed.
WITH table_owner AS (SELECT DISTINCT relowner AS oid FROM tenant_table),
covering_role AS (
    SELECT r.oid, r.rolsuper, r.rolsuper OR r.rolbypassrls AS bypasses_row_security
    FROM pg_roles r
    WHERE NOT EXISTS (SELECT FROM table_owner t WHERE NOT pg_has_role(r.oid, t.oid, 'USAGE'))
      AND pg_has_role(r.oid, 'USAGE')
      AND pg_has_role(r.oid, CASE WHEN current_setting('server_version_num')::integer >= 160000
                                  THEN 'SET' ELSE 'MEMBER' END)
),
schema_owner AS (
    SELECT coalesce(
        (SELECT min(oid) FROM covering_role JOIN table_owner USING (oid)),
        (SELECT r.oid FROM covering_role r JOIN pg_database d ON d.datdba = r.oid
         WHERE d.datname = current_database() AND NOT r.rolsuper),
        owner) AS oid
    FROM pgreshard_object WHERE kind = 'SCHEMA'
),
change AS (
    SELECT o.kind, o.identity, o.owner,
           -- A fence that follows joins reads the parent tables as its owner, so that role must
           -- keep working after FORCE ROW LEVEL SECURITY wherever the current one would.
           CASE WHEN o.kind = 'ROUTINE' AND o.name ~ '^fence_[0-9a-f]{16}$' THEN (
               SELECT r.oid FROM covering_role r, pg_roles installer
               WHERE installer.rolname = current_user AND r.oid IN (s.oid, o.owner, installer.oid)
                 AND r.bypasses_row_security >= (installer.rolsuper OR installer.rolbypassrls)
               ORDER BY r.oid <> s.oid, r.oid <> o.owner LIMIT 1)
           -- These turn triggers off, which the tables' owner may have no right to do.
           WHEN o.kind = 'ROUTINE' AND o.name ~ '^fence_hide_' THEN (
               SELECT r.oid FROM covering_role r, pg_roles installer
               WHERE installer.rolname = current_user AND r.oid IN (s.oid, o.owner, installer.oid)
                 AND r.bypasses_row_security >= (installer.rolsuper OR installer.rolbypassrls)
                 AND has_parameter_privilege(r.oid, 'session_replication_role', 'SET')
               ORDER BY r.oid <> s.oid, r.oid <> o.owner LIMIT 1)
           ELSE s.oid END AS new_owner
    FROM pgreshard_object o, schema_owner s
    -- The sequence of a column changes owner with its table.
    WHERE o.kind <> 'SEQUENCE' OR NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = o.catalog AND objid = o.oid AND deptype IN ('a', 'i'))
)
-- The schema comes first, because a new owner needs CREATE on it.
SELECT string_agg(format('ALTER %s %s OWNER TO %s;', kind, identity, new_owner::regrole), ''
                  ORDER BY kind <> 'SCHEMA', identity)
FROM change WHERE new_owner <> owner
