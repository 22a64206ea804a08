-- Workers look for work several times a second, however many tenants have moved or are in a hold.
CREATE INDEX unfinished_tenants ON pgreshard.move_tenants (move)
WHERE stage IN ('planned', 'backfill', 'replay', 'verify', 'flip', 'cutover', 'cleanup')
      OR stage = 'hold' AND NOT complete;

CREATE INDEX held_tenants ON pgreshard.move_tenants (move, hold_until) WHERE stage = 'hold';

-- What the `throttle` command has set. NULL leaves a setting to the fleet's row, and then to the
-- configuration.
CREATE TABLE pgreshard.throttles (
    -- 0 for the whole fleet.
    move               bigint PRIMARY KEY,
    paused             boolean,
    -- Bytes a second; 0 for no limit.
    max_rate           bigint,
    max_replica_lag_ms bigint,
    max_waiting        integer
);
