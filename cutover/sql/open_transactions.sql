-- The transactions that could write to this database. Ours write tenants' rows under other locks.
SELECT l.virtualxid, a.backend_xmin,
       format('pid %s (%s), in a transaction for %s s', a.pid,
              coalesce(nullif(a.application_name, ''), a.usename, a.backend_type),
              round(extract(epoch FROM clock_timestamp() - a.xact_start))) AS who,
       a.pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2 AND pid IS NOT NULL
                                            AND classid = pgreshard.get_waiter_lock_class()::oid) AS is_waiting_pin
FROM pg_locks l JOIN pg_stat_activity a USING (pid)
WHERE l.locktype = 'virtualxid' AND l.virtualxid = l.virtualtransaction
  AND a.datname = current_database() AND a.pid <> pg_backend_pid()
  AND coalesce(a.backend_type, '') NOT IN ('autovacuum worker', 'walsender', 'parallel worker')
  AND a.pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
  AND (a.usename = session_user AND a.application_name LIKE 'pgreshard%') IS NOT TRUE
ORDER BY a.xact_start
