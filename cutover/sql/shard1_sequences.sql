-- Sequences only ever move onward here, and never by setval, which races with nextval.

-- No value beyond this one has been handed out.
CREATE FUNCTION pgreshard.sequence_position(sequence regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    reached bigint := pg_sequence_last_value(sequence);
BEGIN
    IF reached IS NULL THEN
        EXECUTE format('SELECT last_value - CASE WHEN is_called THEN 0 ELSE sign(seqincrement::numeric) END '
                       'FROM %s, pg_sequence WHERE seqrelid = $1', sequence) INTO reached USING sequence;
    END IF;
    RETURN reached;
END $$;

-- Restarts at the first value beyond `beyond`, and beyond its own position, that leaves `remainder`
-- when divided by `step`. A NULL remainder keeps the present one. Returns the new position.
CREATE FUNCTION pgreshard.restart_sequence(sequence regclass, step bigint, remainder bigint, beyond bigint)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    direction numeric := sign(step::numeric);
    reached numeric;
    passed numeric;
BEGIN
    -- This comes first for its lock, which stops nextval. It also empties every session's cache.
    EXECUTE format('ALTER SEQUENCE %s INCREMENT BY %s', sequence, step);
    EXECUTE format('SELECT last_value FROM %s', sequence) INTO reached;
    passed := greatest(direction * reached, direction * beyond);
    passed := passed - mod(mod(passed - direction * coalesce(remainder, reached), abs(step)) + abs(step), abs(step));
    EXECUTE format('ALTER SEQUENCE %s RESTART WITH %s', sequence, direction * (passed + abs(step)));
    RETURN nextval(sequence);
END $$;

-- Draws values until one is at or beyond `beyond`, and returns it. Blocks nobody.
CREATE FUNCTION pgreshard.top_up_sequence(sequence regclass, step bigint, beyond bigint)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    drawn bigint;
BEGIN
    LOOP
        drawn := nextval(sequence);
        EXIT WHEN CASE WHEN step > 0 THEN drawn >= beyond ELSE drawn <= beyond END;
    END LOOP;
    RETURN drawn;
END $$;
