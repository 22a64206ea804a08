-- The enforced CHECK and NOT NULL constraints on the rows of the tables $1, domains' included.
-- The columns are the fields of RowConstraint. Those that start with the exemption $2 are left out.
WITH RECURSIVE relation(oid, root, is_partition) AS MATERIALIZED (
  SELECT oid, coalesce(pg_partition_root(oid), oid), relispartition FROM pg_class
  WHERE relkind IN ('r', 'p') AND coalesce(pg_partition_root(oid), oid) = ANY ($1::oid[])
), check_constraint AS MATERIALIZED (
  -- A validated CHECK stays true if it calls only built-in immutable functions.
  SELECT conrelid, contypid, conname, coninhcount, connoinherit,
         pg_get_expr(conbin, conrelid) AS expression,
         convalidated AND conbin::text !~ '\{(SQLVALUEFUNCTION|COERCEVIAIO|COERCETODOMAIN) '
           AND NOT EXISTS (
             SELECT FROM regexp_matches(conbin::text, ':(?:op)?funcid (\d+)', 'g') called(id)
             WHERE (SELECT p.oid >= 16384 OR p.provolatile <> 'i' FROM pg_proc p
                    WHERE p.oid = called.id[1]::oid)) AS is_proven
  -- Before PostgreSQL 18, conenforced resolves to the default.
  FROM (SELECT true AS conenforced) defaults,
       LATERAL (SELECT * FROM pg_constraint
                WHERE contype = 'c' AND conenforced
                  AND (conrelid = 0 OR conrelid IN (SELECT oid FROM relation)) OFFSET 0) enforced
  WHERE NOT translate(replace(pg_get_expr(conbin, conrelid), '::text', ''), '()', '')
            ^@ (translate($2, '()', '') || ' OR ')
), table_constraint(relid, root, is_partition, name, is_not_null, expression, is_proven,
                    is_inherited, no_inherit) AS (
  SELECT r.*, k.conname, false, k.expression, k.is_proven, k.coninhcount > 0, k.connoinherit
  FROM relation r JOIN check_constraint k ON k.conrelid = r.oid
  WHERE k.coninhcount = 0 OR NOT r.is_partition
  UNION ALL
  -- NOT NULL has a row in pg_constraint since PostgreSQL 18.
  SELECT r.*, a.attname, true, format('%I IS DISTINCT FROM NULL', a.attname),
         coalesce(k.convalidated, true), coalesce(k.coninhcount > 0, false),
         coalesce(k.connoinherit, false)
  FROM relation r
  JOIN pg_attribute a ON a.attrelid = r.oid AND a.attnum > 0 AND a.attnotnull AND NOT a.attisdropped
  LEFT JOIN pg_constraint k ON k.conrelid = r.oid AND k.contype = 'n' AND k.conkey[1] = a.attnum
  WHERE k.coninhcount = 0 OR NOT r.is_partition
), typed_value(root, type, query) AS (
  -- A query for the values of each type that a column of the row `t` holds, at any depth.
  SELECT attrelid, atttypid, format('SELECT t.%I AS value', attname) COLLATE "C"
  FROM pg_attribute
  WHERE attrelid = ANY ($1::oid[]) AND attnum > 0 AND NOT attisdropped AND atttypid >= 16384
  UNION ALL
  SELECT v.root, part.type,
         format('SELECT %s AS value FROM (%s) v%s', part.expression, v.query,
                CASE WHEN t.typtype <> 'd' THEN ' WHERE value IS DISTINCT FROM NULL' END)
  FROM typed_value v JOIN pg_type t ON t.oid = v.type, LATERAL (
    SELECT t.typbasetype, 'value'
    UNION ALL SELECT t.typelem, 'unnest(value)' WHERE t.typtype = 'b'
    UNION ALL SELECT atttypid, format('(value).%I', attname) FROM pg_attribute
              WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped
    UNION ALL SELECT rngtypid, 'unnest(value)' FROM pg_range WHERE rngmultitypid = t.oid
    UNION ALL SELECT rngsubtype, 'unnest(array_remove(ARRAY[lower(value), upper(value)], NULL))'
              FROM pg_range WHERE rngtypid = t.oid
  ) part(type, expression)
  WHERE part.type >= 16384
)
SELECT c.root::oid, c.name, c.is_not_null,
       format(CASE WHEN c.is_not_null THEN 'NOT NULL on column %I' ELSE 'constraint %I' END, c.name)
         || CASE WHEN c.is_partition THEN ' of ' || c.relid::regclass ELSE '' END,
       format('(%s) IS FALSE', c.expression) || CASE WHEN c.is_partition THEN format(
         ' AND t.tableoid IN (SELECT relid FROM pg_partition_tree(to_regclass(%L)))',
         c.relid::regclass) ELSE '' END,
       c.is_proven,
       (SELECT string_agg(format(
                 CASE WHEN c.is_not_null THEN 'ALTER TABLE %1$s ALTER %2$I DROP NOT NULL, ADD'
                      ELSE 'ALTER TABLE %1$s DROP CONSTRAINT %2$I, ADD CONSTRAINT %2$I' END
                   || ' CHECK (%3$s OR %4$s)%5$s NOT VALID;',
                 relid::regclass, c.name, $2::text, c.expression,
                 CASE WHEN c.no_inherit THEN ' NO INHERIT' END), ' ')
        -- An inherited constraint can only be replaced on the ancestors that declare it.
        FROM unnest(CASE WHEN NOT c.is_inherited THEN ARRAY[c.relid] ELSE ARRAY(
          WITH RECURSIVE ancestor(oid) AS (
            SELECT c.relid
            UNION SELECT inhparent FROM ancestor JOIN pg_inherits ON inhrelid = ancestor.oid)
          SELECT k.conrelid FROM ancestor JOIN pg_constraint k ON k.conrelid = ancestor.oid
          WHERE k.coninhcount = 0 AND NOT k.connoinherit
            AND CASE WHEN c.is_not_null
                     THEN k.contype = 'n' AND c.name = (
                       SELECT attname FROM pg_attribute
                       WHERE attrelid = k.conrelid AND attnum = k.conkey[1])
                     ELSE k.conname = c.name END) END) relid)
FROM table_constraint c
UNION ALL
SELECT v.root, k.conname, false, format('constraint %I of domain %s', k.conname, v.type::regtype),
       -- The expression reads VALUE, which here is a column. A cast to a domain would check it.
       format('EXISTS (SELECT FROM (SELECT value%s AS value FROM (%s) v) v WHERE (%s) IS FALSE)',
              (SELECT '::' || format_type(oid, t.typtypmod) FROM pg_type
               WHERE oid = t.typbasetype AND typtype <> 'd'),
              string_agg(v.query, ' UNION ALL ' ORDER BY v.query), k.expression),
       k.is_proven,
       format('ALTER DOMAIN %1$s DROP CONSTRAINT %2$I; '
              'ALTER DOMAIN %1$s ADD CONSTRAINT %2$I CHECK (%3$s OR %4$s) NOT VALID;',
              v.type::regtype, k.conname, $2::text, k.expression)
FROM typed_value v
JOIN pg_type t ON t.oid = v.type
JOIN check_constraint k ON k.contypid = v.type
GROUP BY v.root, v.type, t.typbasetype, t.typtypmod, k.conname, k.expression, k.is_proven
