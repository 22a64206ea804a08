-- All roles and memberships of the server, and uses of a role that no other fact records.
SELECT 'role', rolname::text, format('the role %I', rolname),
       CASE WHEN rolname <> current_user THEN attributes END, 'database', NULL, rolname::text,
       format('CREATE ROLE %I %s;', rolname, attributes), format('ALTER ROLE %I %s;', rolname,
              concat_ws(' ', attributes, CASE WHEN NOT rolsuper THEN 'NOSUPERUSER' END,
                        CASE WHEN NOT rolbypassrls THEN 'NOBYPASSRLS' END)), NULL
FROM pg_roles, concat_ws(' ', CASE WHEN rolcanlogin THEN 'LOGIN' ELSE 'NOLOGIN' END,
                         CASE WHEN rolinherit THEN 'INHERIT' ELSE 'NOINHERIT' END,
                         CASE WHEN rolsuper THEN 'SUPERUSER' END,
                         CASE WHEN rolbypassrls THEN 'BYPASSRLS' END) attributes
WHERE rolname !~ '^pg_'
UNION ALL
SELECT 'membership', concat_ws('.', member_name, role_name),
       format('the membership of %I in %I', member_name, role_name), role_name, 'database', NULL, member_name,
       format('GRANT %I TO %I;', role_name, member_name), NULL, format('REVOKE %I FROM %I;', role_name, member_name)
FROM pg_auth_members m,
     LATERAL (SELECT pg_get_userbyid(member)::text, pg_get_userbyid(roleid)::text) names(member_name, role_name)
WHERE member_name <> current_user AND member_name !~ '^pg_'
  -- From 16 on, the creator of a role is a member with none of its privileges.
  AND NOT to_jsonb(m) @> '{"inherit_option": false, "set_option": false}'
UNION ALL
SELECT 'role-use', NULL, format('the use of role %s by %s', role, key), NULL, key, NULL,
       pg_get_userbyid(role)::text, NULL, NULL, NULL
FROM (SELECT unnest(polroles), key FROM pg_policy JOIN user_relation r ON r.oid = polrelid
      UNION
      SELECT defaclrole, coalesce('SCHEMA ' || nullif(defaclnamespace, 0)::regnamespace, 'database')
      FROM pg_default_acl
      UNION
      SELECT setrole, 'database' FROM pg_db_role_setting JOIN this_database ON oid = setdatabase) used(role, key)
WHERE role <> 0
