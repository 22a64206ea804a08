-- The application's sequences. A bound that equals the type's is NULL.
-- Excludes those of tenant_sequences.sql: their names match a regular expression of $2, in the schema
-- at the same position of $1. There may be more of them than one transaction can lock.
SELECT c.oid, n.nspname, c.relname, count(*) OVER (PARTITION BY c.relname) > 1,
       s.seqincrement, nullif(s.seqmin, -type_maximum - 1), nullif(s.seqmax, type_maximum), s.seqstart,
       s.seqcache, s.seqcycle, format_type(s.seqtypid, NULL),
       CASE WHEN s.seqincrement > 0 THEN type_maximum ELSE -type_maximum - 1 END,
       CASE WHEN has_sequence_privilege(s.seqrelid, 'SELECT, USAGE') THEN pg_sequence_last_value(s.seqrelid) END,
       has_sequence_privilege(s.seqrelid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE'),
       pg_has_role(c.relowner, 'USAGE')
FROM pg_sequence s
JOIN pg_class c ON c.oid = s.seqrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN (VALUES ('smallint'::regtype, 32767), ('integer', 2147483647), ('bigint', 9223372036854775807))
  AS types(type, type_maximum) ON type = s.seqtypid
WHERE n.nspname <> 'pgreshard' AND c.relpersistence <> 't'
  AND NOT EXISTS (SELECT FROM pg_depend e
                  WHERE e.classid = 'pg_class'::regclass AND e.objid = c.oid AND e.deptype = 'e')
  AND NOT (EXISTS (SELECT FROM ROWS FROM (unnest($1::text[]), unnest($2::text[])) listed(schema_name, expression)
                   WHERE schema_name IN ('', n.nspname::text) AND c.relname::text ~ expression)
           AND NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid
                                                   AND classid = 'pg_attrdef'::regclass)
           AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid
                                                   AND deptype = 'i'))
ORDER BY 2, 3
