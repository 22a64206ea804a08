-- The indexes of the relations $1. Of those that a partition inherits, only a possible identity.
-- A column that an exclusion constraint compares by anything but = is listed as an expression is.
-- A key WITHOUT OVERLAPS is both unique and an exclusion index, and lists all of its columns.
SELECT i.indrelid, c.relname, c.relispartition,
       CASE WHEN NOT c.relispartition THEN pg_get_indexdef(i.indexrelid) END,
       to_json(ARRAY(
         SELECT coalesce((SELECT attname FROM pg_attribute
                          WHERE attrelid = i.indrelid AND attnum = i.indkey[place]
                            AND (NOT i.indisexclusion OR i.indisunique OR (
                              SELECT o.oprname = '=' FROM pg_constraint k
                              JOIN pg_operator o ON o.oid = k.conexclop[place + 1]
                              WHERE k.conrelid = i.indrelid AND k.conindid = i.indexrelid
                                AND k.contype = 'x'))), '')
         FROM generate_series(0, i.indnkeyatts - 1) place)),
       to_json(ARRAY(
         SELECT attname FROM pg_attribute
         WHERE attrelid = i.indrelid AND attnum = ANY (direct.numbers || ARRAY(
           -- The columns from which generated ones are computed.
           SELECT d.refobjsubid::int2
           FROM pg_attrdef e
           JOIN pg_depend d ON d.classid = 'pg_attrdef'::regclass AND d.objid = e.oid
           WHERE e.adrelid = i.indrelid AND e.adnum = ANY (direct.numbers)
             AND d.refclassid = 'pg_class'::regclass AND d.refobjid = i.indrelid))
         ORDER BY attnum)),
       i.indisprimary, i.indisunique, i.indisexclusion, NOT i.indimmediate, i.indpred IS NOT NULL,
       i.indisvalid, i.indisreplident
FROM pg_index i
JOIN pg_class c ON c.oid = i.indexrelid
CROSS JOIN LATERAL (
  SELECT (i.indkey::int2[])[0:i.indnkeyatts - 1] ||
         CASE WHEN i.indexprs IS NOT NULL OR i.indpred IS NOT NULL THEN ARRAY(
           SELECT refobjsubid::int2 FROM pg_depend
           WHERE classid = 'pg_class'::regclass AND objid = i.indexrelid
             AND refclassid = 'pg_class'::regclass AND refobjid = i.indrelid AND refobjsubid > 0)
         END AS numbers
  OFFSET 0) direct
WHERE i.indrelid = ANY ($1::oid[]) AND (NOT c.relispartition OR i.indisprimary OR i.indisreplident)
ORDER BY c.relname
