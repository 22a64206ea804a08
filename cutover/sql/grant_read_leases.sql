-- $1: the tenants. $2 and $3: the move and its lease epoch. $4: the duration, in milliseconds,
-- from the time $5.
INSERT INTO pgreshard.read_leases
SELECT tenant, route_epoch, $5::timestamptz + $4 * interval '1 ms'
FROM pgreshard.guards
WHERE tenant = ANY ($1)
  AND EXISTS (SELECT FROM pgreshard.copies WHERE move = $2 AND lease_epoch = $3 FOR SHARE)
ON CONFLICT (tenant) DO UPDATE SET route_epoch = excluded.route_epoch, read_until = excluded.read_until
