-- Takes the tenants, their owner and the epoch of their route. Returns one that this shard claims.
WITH expected AS (
    UPDATE pgreshard.guards
    SET state = 'incoming', has_copy = true, route_epoch = greatest(route_epoch, $3),
        owner = CASE WHEN route_epoch > $3 THEN owner ELSE $2 END
    WHERE tenant = ANY ($1) AND state IN ('away', 'incoming')
)
SELECT tenant FROM pgreshard.guards WHERE tenant = ANY ($1) AND state IN ('open', 'armed', 'closed') LIMIT 1
