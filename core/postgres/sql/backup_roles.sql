-- The names of the roles that can read every row of every tenant_table.
SELECT r.rolname
FROM pg_roles r
WHERE NOT r.rolsuper AND r.rolname !~ '^pg_' AND EXISTS (TABLE tenant_table)
  AND NOT EXISTS (
      SELECT FROM tenant_table t
      WHERE NOT has_table_privilege(r.oid, t.oid, 'SELECT')
         OR NOT has_schema_privilege(r.oid, t.relnamespace, 'USAGE')
         OR t.relrowsecurity AND NOT r.rolbypassrls AND NOT pg_has_role(r.oid, t.relowner, 'USAGE')
            -- pg_dump --enable-row-security is complete under a policy USING (true).
            AND (SELECT bool_or(polpermissive AND pg_get_expr(polqual, polrelid) = 'true')
                        AND bool_and(polpermissive)
                 FROM pg_policy
                 WHERE polrelid = t.oid AND polcmd IN ('r', '*')
                   AND EXISTS (SELECT FROM unnest(polroles) grantee
                               WHERE grantee = 0 OR pg_has_role(r.oid, grantee, 'USAGE'))) IS NOT TRUE)
