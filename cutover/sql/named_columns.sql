-- The number of each column of a table whose name occurs in a query.
SELECT coalesce(jsonb_object_agg(attname, attnum), '{}')
FROM pg_attribute
WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
  AND strpos(lower($2::text COLLATE "C"), lower(replace(attname::text, '"', '""'))) > 0
