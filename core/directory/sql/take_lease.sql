-- $1: the move. $2: the new holder. $3: whether it has priority over a pending request.
-- The holder's session keeps an advisory lock, so a free lock shows at once that it has died.
UPDATE pgreshard.moves
SET lease_epoch = nextval('pgreshard.epochs'), lease_holder = $2, progress = '{}',
    lease_expires = now() + interval '4 s', lease_wanted = NULL
WHERE id = $1
  AND ($3 OR lease_wanted IS NULL OR lease_wanted < now())
  AND (lease_epoch IS NULL OR lease_expires < now()
       OR pg_try_advisory_xact_lock(hashtextextended('pgreshard lease', lease_epoch)))
RETURNING lease_epoch,
          (SELECT count(*) FROM pgreshard.move_tenants WHERE move = $1 AND goal = 'aborted'),
          pg_advisory_lock(hashtextextended('pgreshard lease', lease_epoch)),
          (SELECT epoch IS NOT NULL FROM pgreshard.schema_migration)
