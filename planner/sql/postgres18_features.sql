-- The application's columns and constraints whose definitions need PostgreSQL 18.
SELECT pg_describe_object('pg_class'::regclass, attrelid, attnum) || ' (VIRTUAL)'
FROM pg_attribute WHERE attgenerated = 'v' AND NOT attisdropped AND attrelid = ANY ($1::oid[])
UNION ALL
SELECT pg_describe_object('pg_constraint'::regclass, oid, 0) || ' (' || syntax || ')'
FROM pg_constraint, LATERAL (VALUES (CASE
  WHEN conperiod THEN CASE contype WHEN 'f' THEN 'PERIOD' ELSE 'WITHOUT OVERLAPS' END
  WHEN NOT conenforced THEN 'NOT ENFORCED'
  WHEN contype = 'n' AND NOT convalidated THEN 'NOT NULL ... NOT VALID'
  WHEN contype = 'n' AND connoinherit THEN 'NOT NULL ... NO INHERIT' END)) feature(syntax)
WHERE syntax IS NOT NULL AND conrelid = ANY ($1::oid[])
ORDER BY 1
