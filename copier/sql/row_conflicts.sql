-- $1: the least age. $2: a set of shared rows, or '' for all.
-- For each table and kind of conflict: the number of rows, and the key and cause of the oldest.
SELECT DISTINCT ON (table_name, is_retained)
       coalesce(regexp_replace(to_regclass(table_name)::text, '^public\.', ''), table_name), is_retained,
       count(*) OVER (PARTITION BY table_name, is_retained), array_to_string(key, ', ', 'NULL'), cause
FROM pgreshard.unsynchronized_rows
WHERE since <= clock_timestamp() - greatest($1::interval, CASE WHEN is_transient THEN interval '30 s' END)
  AND $2 IN ('', row_set)
ORDER BY table_name, is_retained, since, key
