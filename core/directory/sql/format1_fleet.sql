CREATE SCHEMA IF NOT EXISTS pgreshard;
GRANT USAGE ON SCHEMA pgreshard TO PUBLIC;

CREATE TABLE pgreshard.fleet (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    format   integer NOT NULL,
    id       text NOT NULL DEFAULT left(gen_random_uuid()::text, 8),
    home     text NOT NULL,
    stride   integer NOT NULL
);

CREATE TABLE pgreshard.shards (
    name            text PRIMARY KEY,
    sequence_offset integer NOT NULL UNIQUE
);

CREATE SEQUENCE pgreshard.epochs;

-- The transaction id makes the commit wait for the disk, so that a crash cannot take the epoch back.
CREATE FUNCTION pgreshard.fresh_epoch() RETURNS bigint LANGUAGE sql
BEGIN ATOMIC
    SELECT pg_current_xact_id();
    SELECT nextval('pgreshard.epochs');
END;
REVOKE ALL ON FUNCTION pgreshard.fresh_epoch() FROM PUBLIC;
