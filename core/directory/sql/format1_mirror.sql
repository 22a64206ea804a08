-- The fleet's reporting database, if it has one.
CREATE TABLE pgreshard.mirror (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    -- The database holds the same id, so any address of it will do.
    id       text NOT NULL,
    -- Without its password.
    address  text NOT NULL
);

-- What a shard sends to the mirror is a move of no tenants, which gives it a lease and a slot name.
-- A row is made before the slot and the publication, and deleted after them.
CREATE TABLE pgreshard.mirror_feeds (
    move         bigint PRIMARY KEY REFERENCES pgreshard.moves,
    shard        text NOT NULL UNIQUE REFERENCES pgreshard.shards,
    is_ending    boolean NOT NULL DEFAULT false,
    -- The mirror has all that the shard had committed by then. NULL during the first copy.
    caught_up_to timestamptz,
    alarm        text NOT NULL DEFAULT ''
);
