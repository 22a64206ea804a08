-- $1: the servers. $2: the modulus of a count in a lock's key. $3: the modulus of a move's id.
-- Returns (server, owner, count); see core/directory/budget/reservations.cpp for the keys.
SELECT server, owner, max(connection_count)
FROM unnest($1::text[]) server
JOIN pg_locks ON locktype = 'advisory' AND objsubid = 2
             AND classid = hashtext('pgreshard connections ' || server)::oid
             AND database = (SELECT oid FROM pg_database WHERE datname = current_database()),
     LATERAL (SELECT objid::integer / $2::integer AS owner,
                     abs(objid::integer) % $2::integer AS connection_count) lock_key
-- A frozen process keeps its locks after a successor has ended its backends and finished the move.
WHERE owner < 0 OR owner IN (SELECT id % $3::integer + 1 FROM pgreshard.moves
                             WHERE lease_epoch IS NOT NULL OR lease_wanted > now())
GROUP BY server, owner
