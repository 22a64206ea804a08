-- The tenants in the hold of move $1 that have no reverse replication and could have it.
SELECT t.tenant
FROM pgreshard.move_tenants t
JOIN pgreshard.moves m ON m.id = t.move
JOIN pgreshard.tenant_routes r ON r.tenant = t.tenant AND r.shard = m.destination
WHERE t.move = $1 AND t.stage = 'hold' AND t.complete AND t.hold_until > now() AND t.alarm = ''
  AND NOT EXISTS (SELECT FROM pgreshard.move_tenants other
                  WHERE other.tenant = t.tenant
                    AND other.stage IN ('planned', 'backfill', 'replay', 'verify', 'flip', 'cutover'))
ORDER BY t.tenant COLLATE "C"
