-- On home: the parameters of restore_adjustments.sql, and the "SCHEMA NAME" of the extensions' members.
SELECT ARRAY(SELECT rolname FROM pg_roles WHERE rolsuper), array_agg(extname), array_agg(nspname), array_agg(extversion),
       ARRAY(SELECT DISTINCT concat_ws(' ', schema, coalesce(name, (SELECT quote_ident(proname) FROM pg_proc WHERE oid = objid)))
             FROM pg_depend, pg_identify_object(classid, objid, 0)
             WHERE deptype = 'e' AND classid IN ('pg_class'::regclass, 'pg_proc'::regclass, 'pg_type'::regclass))
FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace
