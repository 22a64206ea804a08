-- $1: the moves. $2: the epochs of their leases. Changes all of the moves or none.
-- has_stream is set for all at once, so that none takes itself for the slot's last reader.
WITH unstarted AS (
    SELECT id FROM pgreshard.moves
    WHERE (id, lease_epoch) IN (SELECT * FROM unnest($1::bigint[], $2::bigint[]))
      AND wave IS NULL AND NOT has_stream
    ORDER BY id FOR UPDATE)
UPDATE pgreshard.moves
SET share = 'slot', has_stream = true,
    wave = (SELECT nextval(pg_get_serial_sequence('pgreshard.moves', 'id')))
WHERE id IN (TABLE unstarted) AND (SELECT count(*) FROM unstarted) = cardinality($1::bigint[])
