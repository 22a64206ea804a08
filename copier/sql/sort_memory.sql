-- $1: the table that is about to be indexed. A sort whose runs fit the processor's cache is up to
-- twice as fast as one in plenty of memory. So take the least that still merges in one pass, at
-- 300 kB for each run; a table that needs much keeps the server's setting, and its parallel workers.
SELECT set_config('maintenance_work_mem', greatest(kilobytes, 4096)::text, true)
FROM (SELECT sqrt(pg_relation_size(to_regclass($1)) / 1024 * 300)::bigint / 2 AS kilobytes) needed
WHERE kilobytes < 32768
