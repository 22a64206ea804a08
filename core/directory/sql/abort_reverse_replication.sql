-- $1: a move. $2: some of its tenants. Requests the abort of their reverse replication.
-- Returns those that are rolling back instead.
WITH locked AS (
    UPDATE pgreshard.move_tenants SET goal = CASE WHEN standby THEN 'aborted' ELSE goal END
    WHERE tenant = ANY ($2::text[]) AND move IN (SELECT id FROM pgreshard.moves WHERE reverses = $1)
      AND stage IN ('planned', 'backfill', 'replay', 'verify', 'flip', 'cutover')
    RETURNING tenant, standby)
SELECT tenant FROM locked WHERE NOT standby
