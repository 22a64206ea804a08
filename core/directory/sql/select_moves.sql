SELECT m.id, m.source, m.destination, m.reverses, m.together, m.has_stream,
       CASE WHEN m.is_held THEN m.lease_holder END,
       -- A Scheduler sets lease_expires without an epoch while the move queues for connections.
       CASE WHEN m.is_held OR (m.lease_epoch IS NULL AND m.lease_expires > now()) THEN m.progress END,
       t.tenant, t.stage, t.complete, t.goal, t.standby,
       (extract(epoch FROM now() - t.entered_at) * 1000)::bigint,
       to_char(t.hold_until, 'YYYY-MM-DD"T"HH24:MI:SS"Z"'), coalesce(t.hold_until <= now(), false),
       t.pause_ms, t.alarm, t.rollback_asked, m.wave, m.share, m.prepared_reverse
FROM (SELECT *, lease_expires > now() AND hashtextextended('pgreshard lease', lease_epoch) IN (
                    SELECT classid::bigint << 32 | objid::bigint FROM pg_locks
                    WHERE locktype = 'advisory') AS is_held
      FROM pgreshard.moves) m
JOIN pgreshard.move_tenants t ON t.move = m.id
