-- $1: the backend, as session_settings.sql names it. $2: whether to end it if it is not working.
-- False if it is idle, or waits for its client or for WAL. No row if it is gone.
-- The second column describes what blocks it, if anything does.
-- The call must stay out of WHERE, whose conditions are tried in any order, on every backend.
SELECT CASE WHEN coalesce(wait_event_type, '') NOT IN ('Client', 'Activity') THEN true
            WHEN $2 THEN pg_terminate_backend(pid) IS NULL
            ELSE false END,
       CASE WHEN wait_event = 'SyncRep' THEN 'a synchronous standby that has not confirmed its commit'
            WHEN wait_event_type = 'Lock' THEN (
                SELECT string_agg(DISTINCT CASE WHEN pid = 0 THEN 'a prepared transaction (see pg_prepared_xacts)'
                    ELSE format('pid %s (%s) in database %s', pid,
                                coalesce(nullif(application_name, ''), usename, backend_type), datname) END, ', ')
                FROM unnest(pg_blocking_pids(waiter.pid)) pid LEFT JOIN pg_stat_activity USING (pid)) END
FROM pg_stat_activity waiter
WHERE concat(pid, ' ', extract(epoch FROM backend_start)) = $1
