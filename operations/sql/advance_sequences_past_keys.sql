-- Statements that advance each ascending sequence past the values of the integer columns that it
-- fills. On a shard, copied rows have keys that its own sequences never drew.
SELECT format('SELECT setval(%1$s::oid, max(%2$I)) FROM %3$s HAVING max(%2$I) '
              'BETWEEN greatest(pgreshard.sequence_position(%1$s::oid), %4$s) AND %5$s',
              seqrelid, attname, attrelid::regclass, seqmin, seqmax)
FROM (SELECT objid, refobjid, refobjsubid FROM pg_depend
      WHERE classid = 'pg_class'::regclass AND refclassid = classid AND deptype IN ('a', 'i')
      UNION
      SELECT refobjid, adrelid, adnum FROM pg_depend JOIN pg_attrdef d ON (classid, objid) = (d.tableoid, d.oid)
      WHERE refclassid = 'pg_class'::regclass) fills(sequence, relation, column_number)
JOIN pg_sequence ON seqrelid = sequence AND seqincrement > 0
JOIN pg_attribute ON (attrelid, attnum) = (relation, column_number)
JOIN pg_class c ON c.oid = attrelid AND c.relkind IN ('r', 'p') AND c.relpersistence <> 't'
WHERE atttypid IN ('smallint'::regtype, 'integer'::regtype, 'bigint'::regtype)
  AND c.relnamespace <> 'pgreshard'::regnamespace AND has_schema_privilege(c.relnamespace, 'USAGE')
  AND has_table_privilege(seqrelid, 'UPDATE') AND has_table_privilege(attrelid, 'SELECT')
