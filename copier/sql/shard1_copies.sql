-- What a shard stores about copies that are being written to it. Each row changes in the
-- transaction that writes the rows that it describes.

-- A row outlives its move, so that a process which wakes late cannot claim the move anew.
CREATE TABLE pgreshard.copies (
    move        bigint PRIMARY KEY,
    -- Only the process with this epoch may write. A successor raises it.
    lease_epoch bigint NOT NULL
);

CREATE TABLE pgreshard.copy_streams (
    move         bigint PRIMARY KEY,
    -- Every source transaction that commits before next_lsn is applied, except those held back.
    next_lsn     pg_lsn NOT NULL,
    held_back    pg_lsn[] NOT NULL DEFAULT '{}',
    fingerprint  text NOT NULL,
    -- Changes were missed, so the copy must be compared before replay can rely on it.
    needs_repair boolean NOT NULL,
    -- The source's, to tell after a failover whether it still has all that was applied.
    timeline     bigint NOT NULL DEFAULT 0
);

CREATE TABLE pgreshard.copy_tables (
    move           bigint,
    table_name     text,
    range_column   text,
    bounds         text[] NOT NULL,
    estimated_rows bigint NOT NULL,
    -- Where a lane has taken this table beyond the stream's own position.
    next_lsn       pg_lsn NOT NULL DEFAULT '0/0',
    held_back      pg_lsn[] NOT NULL DEFAULT '{}',
    PRIMARY KEY (move, table_name)
);

CREATE TABLE pgreshard.copy_chunks (
    move       bigint,
    table_name text,
    piece      integer,
    PRIMARY KEY (move, table_name, piece)
);

-- Rows to fetch from the source at the next point.
CREATE TABLE pgreshard.stale_keys (
    move       bigint NOT NULL,
    table_name text NOT NULL,
    key        text[] NOT NULL
);
CREATE INDEX ON pgreshard.stale_keys (move, table_name);
-- Without an identity, somebody's publication FOR ALL TABLES would make our deletions fail.
ALTER TABLE pgreshard.stale_keys REPLICA IDENTITY FULL;

-- Rows of tenant tables that had no tenant, and were copied because a tenant's row points at them.
CREATE TABLE pgreshard.borrowed_rows (
    table_name text NOT NULL,
    key        text[] NOT NULL
);
CREATE INDEX ON pgreshard.borrowed_rows USING hash (key);
ALTER TABLE pgreshard.borrowed_rows REPLICA IDENTITY FULL;

CREATE TABLE pgreshard.dropped_indexes (
    index_name text PRIMARY KEY,
    table_name text NOT NULL,
    definition text NOT NULL
);

-- Opens every transaction in which pgreshard writes the application's rows. The locks last until
-- it ends, so neither the lease nor a tenant can pass on in between.
CREATE FUNCTION pgreshard.begin_write(move_id bigint, epoch bigint, purpose text, tenants text[])
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM FROM pgreshard.copies c WHERE c.move = move_id AND c.lease_epoch = epoch FOR SHARE;
    IF NOT FOUND THEN
        RAISE 'another process has taken over move %', move_id USING ERRCODE = 'RS003';
    END IF;
    IF cardinality(tenants) <> (SELECT count(*) FROM (
        SELECT FROM pgreshard.guards g
        WHERE g.tenant = ANY (tenants) AND g.state IN ('incoming', 'arriving', 'away')
        FOR SHARE) others)
    THEN
        RAISE 'move % may not write here: this shard owns one of its tenants', move_id
            USING ERRCODE = 'RS003';
    END IF;
    PERFORM pg_logical_emit_message(true, 'pgreshard',
                                    json_build_object('move', move_id, 'purpose', purpose)::text);
END $$;
REVOKE ALL ON FUNCTION pgreshard.begin_write FROM PUBLIC;
