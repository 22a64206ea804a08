-- For each ascending sequence that fills a column of the tables $1 or of an extension's configuration
-- table: a query that returns the statement which advances it past that column, if it is behind.
-- Whole steps keep the remainder of a spaced sequence.
SELECT format('SELECT format(''SELECT setval(%%L, %%s);'', %1$L::text, last_value + ((highest - last_value) / %2$s + 1) * %2$s) '
              'FROM %1$s, (SELECT max(%3$I)::bigint FROM %4$s) t(highest) WHERE highest >= last_value + is_called::int',
              seqrelid::regclass, seqincrement, attname, attrelid::regclass)
FROM pg_depend
JOIN pg_sequence ON seqrelid = objid AND seqincrement > 0
JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid AND atttypid IN (20, 21, 23)
WHERE classid = 'pg_class'::regclass AND refclassid = classid AND deptype IN ('a', 'i')
  AND (refobjid IN (SELECT to_regclass(unnest($1::text[]))) OR refobjid IN (SELECT unnest(extconfig) FROM pg_extension))
  AND has_table_privilege(seqrelid, 'SELECT') AND has_table_privilege(seqrelid, 'UPDATE')
  AND has_table_privilege(attrelid, 'SELECT') AND NOT row_security_active(attrelid)
  AND has_schema_privilege((SELECT relnamespace FROM pg_class WHERE oid = attrelid), 'USAGE')
