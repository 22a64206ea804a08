-- A plan for any values, which shows each condition and sorts only where no index can.
BEGIN READ ONLY;
SET LOCAL plan_cache_mode = force_generic_plan;
SET LOCAL enable_partition_pruning = off;
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
SET LOCAL enable_sort = off;
SET LOCAL enable_incremental_sort = off;
SET LOCAL max_parallel_workers_per_gather = 0;
SET LOCAL lock_timeout = '1s';
SET LOCAL statement_timeout = '10s';
SELECT set_config('search_path', string_agg(quote_ident(nspname), ',' ORDER BY nspname <> 'public', nspname), true)
FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$|pgreshard$)'
