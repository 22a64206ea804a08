-- What core/postgres/catalog.hpp leaves out of the tables $1, yet decides whether a row fits, what a write
-- does and who sees a row. For each: the table, how to call it, and its definition.
WITH facts(relation, label, definition) AS (
  SELECT conrelid, 'constraint ' || quote_ident(conname) || ' ',
         replace(pg_get_constraintdef(oid), ' NOT VALID', '')
  FROM pg_constraint
  WHERE contype = 'c' AND conrelid = ANY ($1::oid[])
    AND pg_get_constraintdef(oid) NOT LIKE '% NOT ENFORCED'
  UNION ALL
  SELECT tgrelid, '', regexp_replace(pg_get_triggerdef(oid), '^CREATE ', '')
  FROM pg_trigger
  WHERE tgrelid = ANY ($1::oid[]) AND NOT tgisinternal AND tgenabled <> 'D'
    AND tgname !~ '^(zz_)?pgreshard_'
  UNION ALL
  SELECT ev_class, '', regexp_replace(pg_get_ruledef(oid), '^CREATE |;$', '', 'g')
  FROM pg_rewrite WHERE ev_class = ANY ($1::oid[]) AND ev_enabled <> 'D'
  UNION ALL
  SELECT oid, '', CASE WHEN relforcerowsecurity THEN 'forced ' ELSE '' END || 'row-level security'
  FROM pg_class WHERE oid = ANY ($1::oid[]) AND relrowsecurity
  UNION ALL
  SELECT polrelid, 'policy ' || quote_ident(polname) || ' ',
         concat_ws(' ', CASE WHEN NOT polpermissive THEN 'AS RESTRICTIVE' END,
                   'FOR ' || CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT'
                                         WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' END,
                   'TO ' || (SELECT string_agg(quote_ident(rolname), ', ' ORDER BY rolname)
                             FROM pg_roles WHERE oid = ANY (polroles)),
                   'USING ' || pg_get_expr(polqual, polrelid),
                   'WITH CHECK ' || pg_get_expr(polwithcheck, polrelid))
  FROM pg_policy WHERE polrelid = ANY ($1::oid[])
)
SELECT n.nspname, c.relname, label, regexp_replace(definition, '\s*\n\s*', ' ', 'g')
FROM facts
JOIN pg_class c ON c.oid = relation
JOIN pg_namespace n ON n.oid = c.relnamespace
