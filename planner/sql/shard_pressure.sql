-- Replica lag, and the application's sessions that wait for something other than their client.
SELECT (SELECT extract(epoch FROM max(replay_lag)) FROM pg_stat_replication r
        WHERE NOT EXISTS (SELECT FROM pg_replication_slots
                          WHERE active_pid = r.pid AND slot_type = 'logical')),
       (SELECT count(*) FROM pg_stat_activity
        WHERE backend_type = 'client backend' AND state = 'active'
          AND wait_event_type IN ('Lock', 'LWLock', 'IO', 'BufferPin', 'IPC')
          AND application_name NOT LIKE 'pgreshard%')
