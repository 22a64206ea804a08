-- $1: the move. $2: the lease's epoch. $3: its tenants that have been cut over.
-- Stores the prepared reverse move with their copies as verified, and completes their hold stage.
-- Does nothing if a tenant has a later move, whose writes the stream would skip.
WITH earlier AS (
    SELECT * FROM pgreshard.moves
    WHERE id = $1 AND lease_epoch = $2 AND prepared_reverse IS NOT NULL
      AND NOT EXISTS (SELECT FROM pgreshard.move_tenants WHERE tenant = ANY ($3::text[]) AND move > $1)
    FOR UPDATE
), cleared AS (
    UPDATE pgreshard.moves SET prepared_reverse = NULL WHERE id IN (SELECT id FROM earlier)
), reverse AS (
    INSERT INTO pgreshard.moves (id, source, destination, reverses, together, has_stream)
    OVERRIDING SYSTEM VALUE
    SELECT prepared_reverse, destination, source, id, together, true FROM earlier
    RETURNING id
), replicated AS (
    INSERT INTO pgreshard.move_tenants (move, tenant, stage, complete, goal, standby)
    SELECT id, unnest($3::text[]), 'verify', true, 'verify', true FROM reverse
)
UPDATE pgreshard.move_tenants SET complete = true
WHERE move IN (SELECT id FROM earlier) AND tenant = ANY ($3::text[])
