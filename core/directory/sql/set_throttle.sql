-- $1: the move, or 0. The others are the settings as text, which is empty for one that stays.
WITH given AS (
    SELECT nullif($2, '')::boolean AS paused, nullif($3, '')::bigint AS max_rate,
           nullif($4, '')::bigint AS max_replica_lag_ms, nullif($5, '')::integer AS max_waiting
), replaced AS (
    UPDATE pgreshard.throttles t
    SET paused = CASE WHEN g.paused IS NULL THEN t.paused END,
        max_rate = CASE WHEN g.max_rate IS NULL THEN t.max_rate END,
        max_replica_lag_ms = CASE WHEN g.max_replica_lag_ms IS NULL THEN t.max_replica_lag_ms END,
        max_waiting = CASE WHEN g.max_waiting IS NULL THEN t.max_waiting END
    FROM given g WHERE $1::bigint = 0 AND t.move <> 0
)
INSERT INTO pgreshard.throttles AS t SELECT $1::bigint, * FROM given
ON CONFLICT (move) DO UPDATE
SET paused = coalesce(excluded.paused, t.paused),
    max_rate = coalesce(excluded.max_rate, t.max_rate),
    max_replica_lag_ms = coalesce(excluded.max_replica_lag_ms, t.max_replica_lag_ms),
    max_waiting = coalesce(excluded.max_waiting, t.max_waiting)
