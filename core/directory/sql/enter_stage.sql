-- $1: the move. $2: the lease's epoch. $3: the tenants. $4: their new stage. $5: the states from
-- which that may be entered, such as 'replay t'. The placeholder is for further assignments.
-- Changes all tenants or none. Returns the former state of one, an illegal one if there is any; or
-- no row if the lease is lost.
WITH locked AS MATERIALIZED (
    SELECT tenant, stage, complete, concat(stage, ' ', complete) = ANY ($5::text[]) AS is_legal
    FROM pgreshard.move_tenants
    WHERE move = $1 AND tenant = ANY ($3::text[])
      AND EXISTS (SELECT FROM pgreshard.moves WHERE id = $1 AND lease_epoch = $2 FOR SHARE)
    FOR UPDATE
), entered AS (
    UPDATE pgreshard.move_tenants SET stage = $4, alarm = '', {}
    WHERE move = $1 AND tenant = ANY ($3::text[]) AND (SELECT every(is_legal) FROM locked)
)
SELECT * FROM locked ORDER BY is_legal LIMIT 1
