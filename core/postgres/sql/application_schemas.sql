-- The schemas in which the application's functions may look up unqualified names, in search order.
-- See core/postgres/connection/search_path.hpp. Must run with only pg_catalog on the search path.
WITH trusted_role AS MATERIALIZED (
  SELECT r.oid FROM pg_roles r
  WHERE r.rolsuper OR pg_has_role(r.oid, current_user, 'MEMBER')
     OR pg_has_role(r.oid, 'pg_database_owner', 'MEMBER')
     OR pg_has_role(r.oid, 'MEMBER') AND NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user)
), user_schema AS MATERIALIZED (
  SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$|pgreshard$)'
), user_function AS MATERIALIZED (
  SELECT p.oid, proname, pronamespace, prosrc, prorettype,
         proowner IN (TABLE trusted_role) AS is_trusted,
         -- Languages 12 and 13 are internal and C.
         prolang NOT IN (12, 13) AND concat(proconfig) !~ '[{,]"?search_path=' AS uses_search_path,
         EXISTS (SELECT FROM pg_depend WHERE classid = p.tableoid AND objid = p.oid AND deptype = 'e'
                 OFFSET 0) AS is_in_extension
  FROM pg_proc p WHERE p.oid >= 16384 AND pronamespace IN (SELECT oid FROM user_schema)
), attached_function AS MATERIALIZED (
  -- Those that our statements run: through an index, constraint, partition key, statistics object,
  -- generated column or trigger of a table or domain that we own, or as an event trigger.
  SELECT f.* FROM user_function f
  WHERE uses_search_path AND EXISTS (
      SELECT FROM pg_depend caller
      WHERE caller.refclassid = 'pg_proc'::regclass AND caller.refobjid = f.oid
        AND (caller.classid = 'pg_event_trigger'::regclass OR EXISTS (
            SELECT FROM pg_depend parent
            WHERE parent.classid = caller.classid AND parent.objid = caller.objid
              AND parent.deptype IN ('a', 'i')
              AND CASE caller.classid
                  WHEN 'pg_attrdef'::regclass THEN parent.deptype = 'i'
                  WHEN 'pg_trigger'::regclass THEN
                      (SELECT tgenabled IN ('A', 'R') FROM pg_trigger WHERE oid = caller.objid)
                  ELSE caller.classid NOT IN ('pg_rewrite'::regclass, 'pg_policy'::regclass) END
              AND pg_has_role(CASE parent.refclassid
                  WHEN 'pg_class'::regclass THEN (SELECT relowner FROM pg_class WHERE oid = parent.refobjid)
                  WHEN 'pg_type'::regclass THEN (SELECT typowner FROM pg_type WHERE oid = parent.refobjid)
                  END, 'MEMBER') OFFSET 0)) OFFSET 0)
), callable_function AS MATERIALIZED (
  -- The catalog does not record which functions the `where` of a rule calls.
  TABLE attached_function
  UNION ALL
  SELECT * FROM user_function
  WHERE uses_search_path AND NOT is_in_extension AND prorettype <> 'trigger'::regtype
), setting(rank, role_name, value) AS (
  -- The settings of the roles that write our tables, then the database's, then our own.
  SELECT CASE WHEN setrole = 0 THEN 3 WHEN setdatabase = 0 THEN 2 ELSE 1 END,
         pg_get_userbyid(setrole), substr(entry, length('search_path=') + 1)
  FROM pg_db_role_setting, unnest(setconfig) entry
  WHERE entry ^@ 'search_path='
    AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
    AND CASE WHEN setrole = 0 THEN true ELSE EXISTS (
        SELECT FROM pg_class c
        WHERE c.oid >= 16384 AND relkind IN ('r', 'p') AND pg_has_role(relowner, 'MEMBER')
          AND has_table_privilege(setrole, c.oid, 'INSERT')) END
  UNION ALL
  SELECT 4, current_user, reset_val FROM pg_settings WHERE name = 'search_path'
), configured(nspname, search_order) AS (
  SELECT CASE WHEN name[1] = '$user' THEN role_name
              ELSE coalesce(replace(name[1], '""', '"'), lower(name[2] COLLATE "C"))::name END,
         row_number() OVER (ORDER BY rank, role_name = current_user, role_name, name_index)
  FROM setting,
       regexp_matches(value, '"((?:[^"]|"")*)"|([^\s,]+)', 'g') WITH ORDINALITY listed(name, name_index)
), overload(namespace, is_trusted, description) AS MATERIALIZED (
  -- Objects that could be chosen instead of a built-in one, or of one that a trusted role owns.
  SELECT pronamespace, is_trusted, 'ROUTINE ' || f.oid::regprocedure FROM user_function f
  WHERE NOT is_in_extension AND EXISTS (
      SELECT FROM pg_proc p WHERE p.proname = f.proname
      AND (p.oid < 16384 OR NOT f.is_trusted AND p.proowner IN (TABLE trusted_role)) OFFSET 0)
  UNION ALL
  SELECT oprnamespace, oprowner IN (TABLE trusted_role), 'OPERATOR ' || o.oid::regoperator
  FROM pg_operator o
  WHERE o.oid >= 16384
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = o.tableoid AND objid = o.oid AND deptype = 'e' OFFSET 0)
  UNION ALL
  SELECT typnamespace, false, upper(identified.type COLLATE "C") || ' ' || identified.identity
  FROM pg_type t,
       pg_identify_object(CASE typrelid WHEN 0 THEN t.tableoid ELSE 'pg_class'::regclass END,
                          coalesce(nullif(typrelid, 0), t.oid), 0) identified
  WHERE t.oid >= 16384 AND typarray <> 0 AND typowner NOT IN (TABLE trusted_role)
    AND EXISTS (SELECT FROM pg_type other WHERE other.typname = t.typname AND other.oid >= 16384
                AND other.typowner IN (TABLE trusted_role) OFFSET 0)
), candidate AS MATERIALIZED (
  -- An application can also set its path as it connects, so every schema with a function counts.
  SELECT s.oid, s.nspname, (SELECT min(search_order) FROM configured c WHERE c.nspname = s.nspname) AS search_order,
         (SELECT min(description) FROM overload WHERE namespace = s.oid AND NOT is_trusted) AS untrusted_overload,
         has_schema_privilege('public', s.oid, 'CREATE') OR EXISTS (
             SELECT FROM pg_roles r
             WHERE r.oid NOT IN (TABLE trusted_role) AND has_schema_privilege(r.oid, s.oid, 'CREATE')) AS is_shared
  FROM user_schema s
  WHERE s.nspname IN (SELECT nspname FROM configured)
     OR s.oid IN (SELECT pronamespace FROM user_function WHERE prorettype <> 'trigger'::regtype)
)
SELECT quote_ident(nspname) AS name, is_shared, untrusted_overload,
       (SELECT min(oid::regprocedure::text) FROM attached_function WHERE pronamespace = s.oid) AS attached_function,
       untrusted_overload IS NULL AND (NOT is_shared OR EXISTS (TABLE attached_function)) AS is_on_path,
       search_order IS NOT NULL AS is_configured
FROM candidate s
WHERE EXISTS (TABLE callable_function)
  -- A schema that could capture a name needs evidence that the functions use it.
  AND CASE WHEN NOT is_shared AND s.oid NOT IN (SELECT namespace FROM overload) THEN true
           WHEN s.oid IN (SELECT pronamespace FROM attached_function) THEN true
           ELSE EXISTS (
               SELECT FROM (SELECT proname FROM user_function WHERE pronamespace = s.oid AND is_trusted
                            UNION ALL
                            SELECT typname FROM pg_type
                            WHERE oid >= 16384 AND typnamespace = s.oid AND typowner IN (TABLE trusted_role)
                            EXCEPT
                            SELECT proname FROM pg_proc WHERE oid < 16384) defined(name)
               WHERE strpos((SELECT lower(string_agg(prosrc, ' ')) FROM callable_function WHERE is_trusted),
                            lower(name::text COLLATE "C")) > 0) END
ORDER BY search_order, nspname <> 'public', nspname
