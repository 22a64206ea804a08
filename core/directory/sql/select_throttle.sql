-- The fleet's pause does not hold back a rollback, or reverse replay.
SELECT coalesce(own.paused, CASE WHEN NOT EXISTS (
           SELECT FROM pgreshard.move_tenants back
           JOIN pgreshard.move_tenants held ON held.move = m.reverses AND held.tenant = back.tenant
           WHERE back.move = m.id AND (back.standby OR held.rollback_asked)) THEN fleet.paused END),
       coalesce(own.max_rate, fleet.max_rate),
       coalesce(own.max_replica_lag_ms, fleet.max_replica_lag_ms),
       coalesce(own.max_waiting, fleet.max_waiting)
FROM (VALUES ($1::bigint)) wanted(id)
LEFT JOIN pgreshard.moves m ON m.id = wanted.id
LEFT JOIN pgreshard.throttles own ON own.move = wanted.id
LEFT JOIN pgreshard.throttles fleet ON fleet.move = 0
