-- Of the leases that are older than the schema migration, revokes those whose holder is dead or
-- frozen, and returns the others.
WITH revoked AS (
    UPDATE pgreshard.moves SET lease_epoch = NULL, lease_holder = NULL, lease_expires = NULL
    WHERE lease_epoch < (SELECT epoch FROM pgreshard.schema_migration)
      AND (lease_expires < now()
           OR pg_try_advisory_xact_lock(hashtextextended('pgreshard lease', lease_epoch)))
    RETURNING id)
SELECT id, lease_holder FROM pgreshard.moves
WHERE lease_epoch < (SELECT epoch FROM pgreshard.schema_migration) AND id NOT IN (TABLE revoked)
ORDER BY id
