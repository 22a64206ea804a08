-- A hash of the shape of all tables, which a ShardingSchema is read from. A new shape makes a move
-- run its checks again. It includes the xmin of columns, keys and constraints, so that it covers the
-- flags of any release. It is never stored.
WITH relations AS MATERIALIZED (
    SELECT c.oid, hashtextextended(concat_ws('/',
               c.oid, c.relname, c.relnamespace, c.relreplident, c.relkind, c.relpersistence, c.relam,
               (SELECT sum(hashtext(concat(a.attnum, '.', a.xmin)))
                FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0),
               (SELECT sum(hashtext(concat(i.indexrelid, i.indisreplident, i.indisvalid, i.xmin)))
                FROM pg_index i WHERE i.indrelid = c.oid AND (i.indisunique OR i.indisexclusion))),
               0) AS shape
    FROM pg_class c
    WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'c') AND c.relpersistence <> 't'
      AND c.relnamespace <> 'pgreshard'::regnamespace
)
SELECT concat(sum(shape), '/',
              (SELECT sum(hashtext(concat(oid, '.', xmin))) FROM pg_constraint
               WHERE oid >= 16384 AND (conrelid = 0 OR conrelid IN (SELECT oid FROM relations))),
              -- Which kinds of relation and type exist, apart from the most common ones.
              ARRAY(SELECT DISTINCT relkind FROM pg_class
                    WHERE relkind NOT IN ('r', 'p', 'i', 'I', 't', 'S', 'v') AND relpersistence <> 't' ORDER BY 1),
              ARRAY(SELECT DISTINCT typtype FROM pg_type WHERE typtype NOT IN ('b', 'c') ORDER BY 1))
FROM relations
