SELECT f.move, f.shard, f.is_ending, (extract(epoch FROM now() - f.caught_up_to) * 1000)::bigint,
       f.alarm, CASE WHEN is_held THEN m.lease_holder END, CASE WHEN is_held THEN m.progress END
FROM pgreshard.mirror_feeds f
JOIN pgreshard.moves m ON m.id = f.move,
     LATERAL (SELECT m.lease_expires > now() AND hashtextextended('pgreshard lease', m.lease_epoch) IN (
                  SELECT classid::bigint << 32 | objid::bigint FROM pg_locks WHERE locktype = 'advisory')
             ) lease(is_held)
ORDER BY f.move
