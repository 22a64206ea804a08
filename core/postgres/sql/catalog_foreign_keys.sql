-- The foreign keys of the relations $1, without the copies that partitions inherit.
SELECT k.conrelid, k.confrelid, k.conname,
       to_json(ARRAY(SELECT (SELECT attname FROM pg_attribute
                             WHERE attrelid = k.conrelid AND attnum = number)
                     FROM unnest(k.conkey) number)),
       to_json(ARRAY(SELECT (SELECT attname FROM pg_attribute
                             WHERE attrelid = k.confrelid AND attnum = number)
                     FROM unnest(k.confkey) number)),
       k.convalidated AND k.conenforced, k.conenforced, k.conperiod, k.confdeltype, k.confupdtype,
       to_json(ARRAY(SELECT (SELECT attname FROM pg_attribute
                             WHERE attrelid = k.conrelid AND attnum = number)
                     FROM unnest(coalesce(k.confdelsetcols, k.conkey)) number))
-- Before PostgreSQL 18, the subquery's last two names resolve to these defaults.
FROM (SELECT true AS conenforced, false AS conperiod) defaults,
     LATERAL (SELECT conrelid, confrelid, conname, contype, conparentid, conkey, confkey,
                     convalidated, conenforced, conperiod, confdeltype, confupdtype, confdelsetcols
              FROM pg_constraint) k
WHERE k.contype = 'f' AND k.conparentid = 0 AND k.conrelid = ANY ($1::oid[])
ORDER BY k.conname
