-- $1: the names of a fence's row triggers. $2: that of its statement trigger.
-- One row for each relation with such triggers, and for each partition: its root, itself, whether
-- it is the root, its signature if all row triggers are enabled and agree, the same for its
-- statement trigger, whether it has a row trigger that is not inherited, and a statement trigger.
SELECT coalesce(pg_partition_root(c.oid)::oid, c.oid), c.oid::regclass, NOT c.relispartition,
       CASE WHEN count(signature) FILTER (WHERE for_rows) = cardinality($1::name[])
                 AND count(DISTINCT signature) FILTER (WHERE for_rows) = 1
            THEN min(signature) FILTER (WHERE for_rows) END,
       min(signature) FILTER (WHERE NOT for_rows),
       count(*) FILTER (WHERE for_rows AND tgparentid = 0) > 0,
       count(*) FILTER (WHERE NOT for_rows) > 0
FROM pg_class c
LEFT JOIN (SELECT tgrelid, tgparentid, tgname <> $2::name AS for_rows,
                  CASE WHEN tgenabled = 'O' THEN split_part(encode(tgargs, 'escape'), '\', 1) END AS signature
           FROM pg_trigger
           WHERE tgname = ANY ($1::name[] || $2::name)
          ) t ON t.tgrelid = c.oid
WHERE c.relkind IN ('r', 'p') AND (c.relispartition OR t.tgrelid IS NOT NULL)
GROUP BY c.oid, c.relispartition
ORDER BY 1, 3 DESC
