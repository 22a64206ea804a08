-- The application's types, functions and views: how to call each, its definition, whether that is
-- short enough to show, and whether a difference in it changes what the tables $1 hold or hide.
-- Then its schema, and its name if it is a view.
SELECT 'the type ' || format_type(t.oid, NULL),
       CASE t.typtype
         WHEN 'e' THEN (SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder)
                        FROM pg_enum WHERE enumtypid = t.oid)
         WHEN 'd' THEN concat_ws(' ', format_type(t.typbasetype, t.typtypmod),
                                 (SELECT string_agg(replace(pg_get_constraintdef(oid), ' NOT VALID', ''),
                                                    ' ' ORDER BY conname)
                                  FROM pg_constraint WHERE contypid = t.oid AND contype = 'c'))
         ELSE (SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', '
                                 ORDER BY attnum)
               FROM pg_attribute WHERE attrelid = t.typrelid AND NOT attisdropped)
       END, true, true, (SELECT nspname FROM pg_namespace WHERE oid = typnamespace), NULL
FROM pg_type t
WHERE t.oid >= 16384
  AND (t.typtype IN ('e', 'd')
       OR (t.typtype = 'c' AND (SELECT relkind FROM pg_class WHERE oid = t.typrelid) = 'c'))
UNION ALL
SELECT label, definition, false, decides, nspname,
       CASE WHEN catalog = 'pg_class'::regclass THEN (SELECT relname FROM pg_class WHERE oid = id) END
FROM (
  -- Other functions may differ on purpose, as one that puts the shard's number into an id does.
  SELECT 'the function ' || oid::regprocedure, 'pg_proc'::regclass, oid, pronamespace,
         concat(prosrc, pg_get_function_sqlbody(oid), prorettype::regtype, prosecdef, proconfig),
         oid IN (SELECT tgfoid FROM pg_trigger WHERE tgrelid = ANY ($1::oid[])
                 UNION ALL
                 SELECT refobjid FROM pg_depend
                 WHERE classid = 'pg_policy'::regclass AND refclassid = 'pg_proc'::regclass)
  FROM pg_proc WHERE oid >= 16384
  UNION ALL
  -- Each major version prints a query in its own way.
  SELECT 'the view ' || oid::regclass, 'pg_class'::regclass, oid, relnamespace,
         CASE WHEN $2 THEN concat(pg_get_viewdef(oid), reloptions) END, false
  FROM pg_class WHERE oid >= 16384 AND relkind IN ('v', 'm')
) objects(label, catalog, id, namespace, definition, decides)
JOIN pg_namespace n ON n.oid = namespace AND nspname !~ '^(pg_|pgreshard$|information_schema$)'
WHERE NOT EXISTS (SELECT FROM pg_depend
                  WHERE classid = catalog AND objid = id AND deptype IN ('e', 'i') OFFSET 0)
