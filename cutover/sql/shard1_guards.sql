-- Who this shard is, and whose writes it accepts. docs/handoff.md explains the states.

CREATE SCHEMA IF NOT EXISTS pgreshard;
GRANT USAGE ON SCHEMA pgreshard TO PUBLIC;

CREATE TABLE pgreshard.this_shard (
    only_row    boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    format      integer NOT NULL,
    name        text NOT NULL,
    home        text NOT NULL,
    fleet       text NOT NULL,
    tenant_type text NOT NULL CHECK (tenant_type IN ('bigint', 'uuid', 'text')),
    -- The `seed` tables have been copied.
    seeded      boolean NOT NULL DEFAULT false
);

-- A tenant with no row is open on home, and away on every other shard.
CREATE TABLE pgreshard.guards (
    tenant      text PRIMARY KEY,
    state       text NOT NULL
                CHECK (state IN ('open', 'armed', 'closed', 'away', 'incoming', 'arriving')),
    -- The route, as this shard last heard it.
    owner       text NOT NULL,
    route_epoch bigint NOT NULL,
    -- Of the last change of state.
    epoch       bigint NOT NULL,
    -- Only the process that armed a guard knows that it has waited out the earlier writers.
    armed_by    bigint,
    -- False once the shard is known to hold none of the tenant's rows.
    has_copy    boolean NOT NULL,
    -- Shows every write that this shard accepted before the guard last closed.
    closed_in   pg_snapshot
);
CREATE INDEX guards_in_handoff ON pgreshard.guards (state) WHERE state IN ('armed', 'closed');

-- Orders the states that one epoch can give to a guard.
CREATE FUNCTION pgreshard.step(state text) RETURNS integer LANGUAGE sql IMMUTABLE
RETURN CASE WHEN state IN ('armed', 'incoming') THEN 0
            WHEN state IN ('closed', 'arriving') THEN 1 ELSE 2 END;

CREATE FUNCTION pgreshard.lock_key(tenant text) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN hashtextextended('pgreshard tenant ' || tenant, 0);

CREATE FUNCTION pgreshard.require_shard(expected_name text, expected_fleet text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pgreshard.this_shard WHERE name = expected_name AND fleet = expected_fleet) THEN
        RAISE 'this database is not shard % of this fleet; correct its url', expected_name;
    END IF;
END $$;

-- Every change of state. It only ever goes to a higher (epoch, step), so a worker that wakes late
-- can do nothing. 'none' among from_states stands for a tenant with no row; a NULL owner keeps the
-- route. Returns how many guards changed.
CREATE FUNCTION pgreshard.set_guards(tenants text[], from_states text[], new_state text,
                                     new_epoch bigint, new_owner text, new_route_epoch bigint)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    were_open boolean;
    updated bigint;
    inserted bigint := 0;
BEGIN
    SELECT bool_or(state = 'open') INTO were_open FROM (
        SELECT state FROM pgreshard.guards WHERE tenant = ANY (tenants) ORDER BY tenant FOR UPDATE) locked;
    UPDATE pgreshard.guards
    SET state = new_state, epoch = new_epoch, owner = coalesce(new_owner, owner),
        route_epoch = coalesce(new_route_epoch, route_epoch), has_copy = has_copy OR new_state <> 'away'
    WHERE tenant = ANY (tenants) AND state = ANY (from_states)
      AND (epoch, pgreshard.step(state)) < (new_epoch, pgreshard.step(new_state));
    GET DIAGNOSTICS updated = ROW_COUNT;
    IF 'none' = ANY (from_states) THEN
        INSERT INTO pgreshard.guards (tenant, state, owner, route_epoch, epoch, has_copy)
        SELECT unnest(tenants), new_state, coalesce(new_owner, home), coalesce(new_route_epoch, 0),
               new_epoch, new_state <> 'away'
        FROM pgreshard.this_shard ON CONFLICT DO NOTHING;
        GET DIAGNOSTICS inserted = ROW_COUNT;
    END IF;
    -- The fence's shortcut may leave out an open tenant, but must never let another one through.
    IF inserted > 0 OR were_open AND updated > 0 AND new_state <> 'open' THEN
        PERFORM pgreshard.rebuild_fence();
    END IF;
    RETURN updated + inserted;
END $$;

CREATE FUNCTION pgreshard.arm_guards(tenants text[], new_epoch bigint, armer bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    -- One transaction may write every armed tenant, and the lock table is shared by the whole server.
    most integer := current_setting('max_locks_per_transaction')::integer
                    * current_setting('max_connections')::integer / 4;
    from_states text[] := (SELECT CASE WHEN name = home THEN '{open,armed,none}' ELSE '{open,armed}' END
                           FROM pgreshard.this_shard);
BEGIN
    IF pgreshard.set_guards(tenants, from_states, 'armed', new_epoch, NULL, NULL) < cardinality(tenants) THEN
        RAISE 'cannot arm the guards: this shard does not serve all of the tenants';
    END IF;
    UPDATE pgreshard.guards SET armed_by = armer WHERE tenant = ANY (tenants);
    IF (SELECT count(*) FROM pgreshard.guards WHERE state IN ('armed', 'closed')) > most THEN
        RAISE 'at most % tenants can be in a cutover at once; move fewer together, or raise max_locks_per_transaction', most;
    END IF;
END $$;

-- Waits for the tenants' writers, until `deadline`, and shuts out all later ones.
CREATE FUNCTION pgreshard.close_guards(tenants text[], attempt bigint, armer bigint, deadline timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    tenant_id text;
BEGIN
    FOREACH tenant_id IN ARRAY tenants LOOP
        PERFORM set_config('lock_timeout',
                           greatest(1, extract(epoch FROM deadline - clock_timestamp()) * 1000)::integer::text, true);
        PERFORM pg_advisory_xact_lock(pgreshard.lock_key(tenant_id));
    END LOOP;
    IF pgreshard.set_guards(tenants, '{armed}', 'closed', attempt, NULL, NULL) < cardinality(tenants)
       OR EXISTS (SELECT FROM pgreshard.guards WHERE tenant = ANY (tenants) AND armed_by <> armer)
    THEN
        RAISE 'another process has changed the guards of this handoff' USING ERRCODE = 'RS003';
    END IF;
    UPDATE pgreshard.guards SET closed_in = pg_current_snapshot() WHERE tenant = ANY (tenants);
END $$;
