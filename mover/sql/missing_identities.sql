-- Takes [{"root": oid, "key": [columns]}]. For each leaf that has no replica identity, gives the
-- unique index on the key that can be one.
SELECT DISTINCT ON (c.oid) c.oid::regclass,
       CASE WHEN i.indisprimary THEN 'DEFAULT' ELSE 'USING INDEX ' || quote_ident(x.relname) END
FROM json_to_recordset($1) wanted(root oid, key text[])
CROSS JOIN LATERAL (SELECT wanted.root UNION SELECT relid FROM pg_partition_tree(wanted.root)) tree(oid)
JOIN pg_class c ON c.oid = tree.oid AND c.relkind = 'r'
JOIN pg_index i ON i.indrelid = c.oid
JOIN pg_class x ON x.oid = i.indexrelid
WHERE c.relreplident <> 'f' AND pg_get_replica_identity_index(c.oid) IS NULL
  AND i.indisunique AND i.indimmediate AND i.indisvalid AND i.indpred IS NULL
  AND i.indnkeyatts = cardinality(wanted.key)
  AND wanted.key <@ ARRAY(SELECT attname::text FROM pg_attribute
                          WHERE attrelid = c.oid AND attnum = ANY (i.indkey[0:i.indnkeyatts - 1]))
ORDER BY c.oid, i.indisprimary DESC, x.relname
