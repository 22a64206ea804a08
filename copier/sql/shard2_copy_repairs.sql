-- What a repair has yet to compare. A stream that opens with any row here needs repair.
CREATE TABLE pgreshard.copy_repairs (
    move       bigint NOT NULL,
    table_name text NOT NULL,
    -- The low bound of each remaining chunk; empty for the whole table.
    bounds     text[] NOT NULL DEFAULT '{}'
);
ALTER TABLE pgreshard.copy_repairs REPLICA IDENTITY FULL;
