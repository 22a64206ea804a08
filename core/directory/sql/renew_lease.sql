-- $1: the move. $2: the lease's epoch. $3: the progress.
-- Writes only new progress, or a lease that is half spent, so that an idle move rarely commits.
-- Takes the advisory lock again, because the session may be a new one since the last renewal.
WITH renewed AS (
    UPDATE pgreshard.moves
    SET lease_expires = now() + interval '4 s', progress = $3
    WHERE id = $1 AND lease_epoch = $2 AND (progress <> $3 OR lease_expires < now() + interval '2.1 s'))
SELECT coalesce(lease_wanted > now(), false),
       (SELECT count(*) FROM pgreshard.move_tenants WHERE move = $1 AND goal = 'aborted'),
       pg_try_advisory_lock(hashtextextended('pgreshard lease', lease_epoch)),
       set_config('synchronous_commit', 'off', true),
       (SELECT coalesce(epoch, 0) FROM pgreshard.schema_migration)
FROM pgreshard.moves WHERE id = $1 AND lease_epoch = $2
