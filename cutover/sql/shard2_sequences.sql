-- What install has done to each of the application's sequences, and the settings that it found.
CREATE TABLE pgreshard.sequence_records (
    -- Not a regclass, which would fail the restore of a dump that excludes the sequence.
    sequence_name      text NOT NULL,
    strategy           text CHECK (strategy IN ('keep', 'space', 'range')),
    increment          bigint NOT NULL,  -- if the sequence's differs, a migration has changed it
    original_increment bigint,
    original_minimum   bigint,           -- NULL: the type's
    original_maximum   bigint,
    original_start     bigint,
    range_base         bigint,           -- the same on every shard
    range_width        bigint,
    range_count        integer,          -- offsets below this one have been given their range
    previous_value     bigint,           -- the last value drawn before the latest change
    sequence_oid       oid NOT NULL,
    -- This table's own OID. A restore changes it, and makes sequence_oid meaningless.
    table_oid          oid NOT NULL
);
ALTER TABLE pgreshard.sequence_records REPLICA IDENTITY FULL;

-- The record's sequence, also after a rename or after a dump and restore. It may have been dropped.
CREATE FUNCTION pgreshard.resolve_sequence(entry pgreshard.sequence_records) RETURNS regclass
LANGUAGE sql STABLE
RETURN CASE WHEN entry.table_oid = 'pgreshard.sequence_records'::regclass
            THEN entry.sequence_oid::regclass ELSE to_regclass(entry.sequence_name) END;

-- Format 1 did not record which sequences it spaced. A row with no strategy marks a candidate.
INSERT INTO pgreshard.sequence_records (sequence_name, increment, sequence_oid, table_oid)
SELECT (pg_identify_object('pg_class'::regclass, seqrelid, 0)).identity, seqincrement, seqrelid,
       'pgreshard.sequence_records'::regclass
FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid
WHERE seqincrement NOT IN (1, -1) AND relpersistence <> 't' AND EXISTS (SELECT FROM pgreshard.this_shard);

-- Applies the settings, and restarts at least `block_size` past both `beyond` and the last value
-- drawn, since a client may use a whole block for each value. A NULL bound is the type's. If
-- `remainder` is not NULL, values leave it when divided by `step`. Returns the last value drawn.
CREATE FUNCTION pgreshard.configure_sequence(
    sequence regclass, step bigint, minimum bigint, maximum bigint, start_value bigint,
    block_size bigint, remainder bigint, beyond bigint)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    direction numeric := sign(step::numeric);
    type_maximum numeric := (SELECT 2::numeric ^ (typlen * 8 - 1) - 1
                             FROM pg_sequence JOIN pg_type t ON t.oid = seqtypid WHERE seqrelid = sequence);
    previous numeric;
    restart numeric;  -- multiplied by `direction`, so that it always ascends
BEGIN
    minimum := coalesce(minimum, -type_maximum - 1);
    maximum := coalesce(maximum, type_maximum);
    -- This comes first for its lock, which stops nextval. It also empties every session's cache.
    EXECUTE format('ALTER SEQUENCE %s INCREMENT BY %s', sequence, step);
    EXECUTE format('SELECT last_value - CASE WHEN is_called THEN 0 ELSE $1 END FROM %s', sequence)
    INTO previous USING direction * block_size;
    restart := greatest(greatest(direction * previous, direction * beyond) + block_size,
                        CASE WHEN step > 0 THEN minimum ELSE -maximum::numeric END);
    IF remainder IS NOT NULL THEN
        restart := restart + mod(mod(direction * remainder - restart, abs(step)) + abs(step), abs(step));
    END IF;
    EXECUTE format('ALTER SEQUENCE %s MINVALUE %s MAXVALUE %s START WITH %s RESTART WITH %s',
                   sequence, minimum, maximum, start_value, direction * restart);
    -- One draw tells a spaced sequence from a copy of its definition, which has the same step.
    IF remainder IS NOT NULL THEN
        PERFORM nextval(sequence);
    END IF;
    RETURN least(greatest(previous, -type_maximum - 1), type_maximum);
END $$;
