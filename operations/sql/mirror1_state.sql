-- What a mirror stores beside the state of its copies (copier/sql/shard1_copies.sql).

CREATE TABLE pgreshard.this_mirror (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    fleet    text NOT NULL,
    id       text NOT NULL DEFAULT gen_random_uuid()
);

CREATE TABLE pgreshard.feeds (
    shard    text PRIMARY KEY,
    -- NULL shuts the feed out until it has opened again, and so read which tenants are still its.
    move     bigint,
    -- While the copy needs repair, these are the only tenants that do.
    arrivals text[]
);

-- The one feed that may write a tenant's rows. A tenant with no row is home's, at epoch 0.
CREATE TABLE pgreshard.sources (
    tenant    text PRIMARY KEY,
    -- NULL between two shards.
    shard     text,
    -- Of the route that the rows last followed.
    epoch     bigint NOT NULL,
    -- The feed that replayed that route to its end. The keys that it could not fetch wait in
    -- stale_keys, under this move's negative.
    handed_by bigint
);
CREATE INDEX ON pgreshard.sources (epoch);

-- The splits that the names in `sources` stand for.
CREATE TABLE pgreshard.source_splits (
    tenant     text PRIMARY KEY,
    definition text NOT NULL,
    parts      text[] NOT NULL
);

-- A mirror has no guards. Nor does it send our message: to its readers, every change is real.
CREATE OR REPLACE FUNCTION pgreshard.begin_write(move_id bigint, epoch bigint, purpose text, tenants text[])
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM FROM pgreshard.copies c JOIN pgreshard.feeds f ON f.move = c.move
    WHERE c.move = move_id AND c.lease_epoch = epoch FOR SHARE;
    IF NOT FOUND THEN
        RAISE 'another process has taken over this feed, or some of its tenants' USING ERRCODE = 'RS003';
    END IF;
END $$;
