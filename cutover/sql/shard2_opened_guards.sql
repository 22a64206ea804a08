-- Shows every row that a move copied to this shard, and no write that the shard has accepted since
-- the guard last opened.
ALTER TABLE pgreshard.guards ADD opened_in pg_snapshot;

-- Format 1 kept only the id of the transaction that opened the guard.
UPDATE pgreshard.guards
SET opened_in = format('%1$s:%1$s:', pg_current_xact_id()::text::bigint - age(xmin))::pg_snapshot
WHERE state = 'open' AND age(xmin) BETWEEN 0 AND pg_current_xact_id()::text::bigint - 3;

-- The destination's step after the route is committed. Returns how many guards changed.
CREATE FUNCTION pgreshard.open_guards(tenants text[], attempt bigint, shard text)
RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    UPDATE pgreshard.guards SET opened_in = pg_current_snapshot()
    WHERE tenant = ANY (tenants) AND state = 'arriving' AND epoch <= attempt;
    RETURN pgreshard.set_guards(tenants, '{arriving}', 'open', attempt, shard, attempt);
END $$;
