-- Owners, grants and default privileges. Those of our own role are checks/rights.cpp's concern.
-- MAINTAIN is left out, because servers before 17 lack it.
WITH default_acl AS (
  SELECT defaclrole AS owner, defaclacl AS acl,
         coalesce('SCHEMA ' || nullif(defaclnamespace, 0)::regnamespace, 'database') AS container,
         concat('FOR ROLE ', defaclrole::regrole, ' IN SCHEMA ' || nullif(defaclnamespace, 0)::regnamespace) AS scope,
         CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'f' THEN 'FUNCTIONS'
                            WHEN 'T' THEN 'TYPES' WHEN 'n' THEN 'SCHEMAS' ELSE 'LARGE OBJECTS' END AS target,
         -- An entry for all schemas replaces the built-in default; one for a schema adds to it.
         CASE WHEN defaclnamespace = 0
              THEN acldefault(translate(defaclobjtype::text, 'S', 's')::"char", defaclrole) END AS built_in
  FROM pg_default_acl
), privilege(kind, container, authority, prefix, target, grantee, type, is_grantable, is_revoked, is_owner) AS (
  SELECT 'grant', key, key, '', key, grantee, privilege_type, is_grantable, false,
         acl_type = 'n' AND grantee = owner
  FROM user_object, aclexplode(privileges)
  WHERE grantee <> owner
     OR acl_type = 'n' AND owner >= 16384 AND NOT (SELECT rolsuper FROM pg_roles WHERE oid = owner)
  UNION ALL
  SELECT 'grant', key, key, '', key, grantee, format('%s (%I)', privilege_type, attname), is_grantable, false, false
  FROM user_relation JOIN pg_attribute ON attrelid = oid AND attacl IS NOT NULL AND NOT attisdropped,
       aclexplode(attacl)
  UNION ALL
  SELECT 'grant', 'database', 'database', '', 'DATABASE :database', grantee, privilege_type, is_grantable, false, false
  FROM this_database, aclexplode(coalesce(datacl, acldefault('d', datdba))) WHERE grantee <> datdba
  UNION ALL
  SELECT 'default-privileges', container, 'role ' || pg_get_userbyid(owner),
         format('ALTER DEFAULT PRIVILEGES %s ', scope), target, grantee, privilege_type,
         coalesce(given.is_grantable, false), given.is_grantable IS NULL, false
  FROM default_acl,
       LATERAL (SELECT grantee, privilege_type, a.is_grantable, b.is_grantable IS NOT NULL AS is_built_in
                FROM aclexplode(nullif(acl, '{}')) a FULL JOIN aclexplode(built_in) b USING (grantee, privilege_type)) given
  WHERE NOT is_built_in OR given.is_grantable IS NOT FALSE
), privilege_set AS (
  SELECT kind, container, authority, prefix, target, is_option, is_revoked, is_owner,
         CASE WHEN grantee <> 0 THEN pg_get_userbyid(grantee)::text END AS role,
         CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS grantee_name,
         string_agg(DISTINCT type, E'\n') AS types
  FROM privilege, LATERAL (SELECT false UNION ALL SELECT true WHERE is_grantable) variant(is_option)
  WHERE type <> 'MAINTAIN' AND grantee <> (SELECT oid FROM pg_roles WHERE rolname = current_user)
  GROUP BY kind, container, authority, prefix, target, grantee, is_option, is_revoked, is_owner
)
SELECT kind, coalesce(role, 'PUBLIC'),
       format('%s%s on %s for %s%s', CASE WHEN is_revoked THEN 'revoked ' END,
              CASE WHEN is_option THEN 'grant options' ELSE 'privileges' END,
              CASE target WHEN 'DATABASE :database' THEN 'the database' ELSE target END, grantee_name,
              ' (' || nullif(trim(substr(prefix, length('ALTER '))), '') || ')'),
       types, container, authority, role,
       CASE WHEN is_revoked THEN revoke_sql ELSE grant_sql END, NULL,
       CASE WHEN is_revoked THEN grant_sql WHEN NOT is_owner THEN revoke_sql END
FROM privilege_set,
     format('%sGRANT :privileges ON %s TO %s%s;', prefix, target, grantee_name,
            CASE WHEN is_option THEN ' WITH GRANT OPTION' END) grant_sql,
     format('%sREVOKE %s:privileges ON %s FROM %s;', prefix,
            CASE WHEN is_option THEN 'GRANT OPTION FOR ' END, target, grantee_name) revoke_sql
UNION ALL
SELECT 'owner', rolname::text, 'the owner of ' || key,
       CASE WHEN rolsuper THEN 'a superuser' ELSE quote_ident(rolname) END, key,
       CASE WHEN rolsuper THEN 'superuser' ELSE key END, CASE WHEN NOT rolsuper THEN rolname::text END,
       format('ALTER %s OWNER TO %I;', key, rolname), NULL, NULL
FROM user_object JOIN pg_roles r ON r.oid = owner
WHERE NOT is_dependent AND acl_type <> 'n'
