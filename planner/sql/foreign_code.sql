-- Planning a statement can run the functions that it calls, with our rights. This finds one that
-- comes from neither a superuser, an extension, nor a role that we belong to.
SELECT p.oid::regprocedure, r.rolname
FROM pg_proc p JOIN pg_roles r ON r.oid = p.proowner
WHERE p.provolatile <> 'v' AND NOT r.rolsuper AND NOT pg_has_role(r.oid, 'MEMBER')
  AND NOT pg_is_other_temp_schema(p.pronamespace)
  AND NOT EXISTS (SELECT FROM pg_depend d
                  WHERE d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.deptype = 'e')
LIMIT 1
