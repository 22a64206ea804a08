-- The client protocol of docs/routing.md. A pin is the tenant's advisory lock in shared mode, taken
-- before the guard is read. close_guards() takes the same lock in exclusive mode.

-- The tenants whose copy on this shard may be read. Renewals are frequent, and would make
-- require_current_guard() fail if they changed the guard.
CREATE TABLE pgreshard.read_leases (
    tenant      text PRIMARY KEY,
    -- The guard's. A lease from before a cutover says nothing about a later copy.
    route_epoch bigint NOT NULL,
    read_until  timestamptz NOT NULL
);

-- An integer or a UUID as PostgreSQL prints it.
CREATE FUNCTION pgreshard.normalize_id(id text, id_type text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN CASE id_type WHEN 'bigint' THEN id::bigint::text WHEN 'uuid' THEN id::uuid::text ELSE id END;
END $$;

-- The name of the guard for `key`: its bucket if the tenant is split, and otherwise the tenant.
CREATE FUNCTION pgreshard.resolve_part(tenant text, key text) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    key_type text;
BEGIN
    IF key IS NOT NULL THEN
        SELECT definition ->> 'key_type' INTO key_type
        FROM pgreshard.fenced_splits s WHERE s.tenant = resolve_part.tenant;
        IF FOUND THEN
            RETURN pgreshard.part(tenant, pgreshard.normalize_id(nullif(key, ''), key_type));
        END IF;
    END IF;
    RETURN tenant;
END $$;

CREATE FUNCTION pgreshard.uses_transaction_snapshot() RETURNS boolean LANGUAGE sql STABLE
RETURN current_setting('transaction_isolation') IN ('repeatable read', 'serializable');

-- A row for each tenant that has been armed here. It is updated when the guard stops accepting writes,
-- and at no other time; the guard itself also changes when an attempt is aborted.
CREATE TABLE pgreshard.guard_closings (tenant text PRIMARY KEY);

CREATE FUNCTION pgreshard.record_guard_closing() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.state = 'armed' THEN
        INSERT INTO pgreshard.guard_closings VALUES (NEW.tenant) ON CONFLICT DO NOTHING;
    ELSE
        UPDATE pgreshard.guard_closings SET tenant = tenant WHERE tenant = NEW.tenant;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER record_closing AFTER INSERT OR UPDATE OF state ON pgreshard.guards
FOR EACH ROW WHEN (NEW.state <> 'open') EXECUTE FUNCTION pgreshard.record_guard_closing();
ALTER TABLE pgreshard.guards ENABLE ALWAYS TRIGGER record_closing;

-- Raises 40001 if the guard has changed since the snapshot, unless it has accepted writes throughout.
-- currtid2() returns the latest committed version of a row at any isolation level, and unlike FOR SHARE
-- it works in a read-only transaction. A guard that the snapshot lacks cannot close: arming waits for
-- every older snapshot.
CREATE FUNCTION pgreshard.require_current_guard(tenant text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    version tid;
    accepts_writes boolean;
BEGIN
    SELECT ctid, state IN ('open', 'armed') INTO version, accepts_writes
    FROM pgreshard.guards g WHERE g.tenant = require_current_guard.tenant;
    IF NOT FOUND OR currtid2('pgreshard.guards', version) = version THEN
        RETURN;
    END IF;
    SELECT ctid INTO version FROM pgreshard.guard_closings c WHERE c.tenant = require_current_guard.tenant;
    IF (accepts_writes AND currtid2('pgreshard.guard_closings', version) = version) IS NOT TRUE THEN
        RAISE 'the guard of tenant % has changed since the snapshot of this transaction', tenant
            USING ERRCODE = 'serialization_failure', HINT = 'Try the transaction again.';
    END IF;
END $$;

-- Raises unless this transaction may write the tenant's rows.
CREATE OR REPLACE FUNCTION pgreshard.admit(tenant text) RETURNS void LANGUAGE plpgsql STRICT
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
DECLARE
    guard pgreshard.guards := pgreshard.guard_of(tenant);
BEGIN
    IF guard.state = 'open' THEN
        RETURN;  -- arming waits for this transaction to end
    ELSIF pgreshard.admit_migration(tenant, guard) THEN
        RETURN;
    END IF;
    -- To wait for the lock would deadlock with the drain, and stall the tenants queued behind us.
    IF guard.state <> 'armed' OR NOT pg_try_advisory_xact_lock_shared(pgreshard.lock_key(tenant)) THEN
        PERFORM pgreshard.refuse(tenant, guard.state, guard.owner, guard.route_epoch);
    END IF;
    -- The guard may have closed just before we got the lock.
    IF NOT pgreshard.uses_transaction_snapshot() THEN
        guard := pgreshard.guard_of(tenant);
        IF guard.state NOT IN ('open', 'armed') THEN
            PERFORM pgreshard.refuse(tenant, guard.state, guard.owner, guard.route_epoch);
        END IF;
    ELSE
        PERFORM pgreshard.require_current_guard(tenant);
    END IF;
END $$;

-- Sets lock_timeout to the time until `deadline`.
CREATE FUNCTION pgreshard.set_lock_deadline(deadline timestamptz) RETURNS text LANGUAGE sql
RETURN set_config('lock_timeout',
                  least(greatest(1, extract(epoch FROM deadline - clock_timestamp()) * 1000), 2147483647)::integer::text,
                  true);

-- The first key of the advisory lock that marks a backend as waiting in wait_for_cutover().
CREATE FUNCTION pgreshard.get_waiter_lock_class() RETURNS integer LANGUAGE sql IMMUTABLE RETURN 1885957742;

-- Waits until a closed or arriving guard has changed, and then takes the tenant's
-- lock. Raises lock_not_available at `deadline`. The SET clause restores the caller's lock_timeout.
CREATE FUNCTION pgreshard.wait_for_cutover(tenant text, deadline timestamptz) RETURNS void
LANGUAGE plpgsql SET lock_timeout = 0 AS $$
DECLARE
    version tid;
BEGIN
    SELECT ctid INTO version FROM pgreshard.guards g
    WHERE g.tenant = wait_for_cutover.tenant AND state IN ('closed', 'arriving');
    IF FOUND THEN
        BEGIN
            -- One backend polls. The tenant's other clients sleep in the queue of this lock.
            PERFORM pgreshard.set_lock_deadline(deadline);
            PERFORM pg_advisory_xact_lock(pgreshard.get_waiter_lock_class(), hashtext(tenant));
            WHILE currtid2('pgreshard.guards', version) = version LOOP
                IF clock_timestamp() >= deadline THEN
                    RAISE lock_not_available;
                END IF;
                PERFORM pg_sleep(0.0005);
            END LOOP;
            RAISE no_data_found;  -- releases the lock
        EXCEPTION WHEN no_data_found THEN
        END;
    END IF;
    PERFORM pgreshard.set_lock_deadline(deadline);
    PERFORM pg_advisory_xact_lock_shared(pgreshard.lock_key(tenant));
END $$;

CREATE FUNCTION pgreshard.pin(tenant text, key text, accepts_read_lease boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    tenant_type text;
    part text;
    guard pgreshard.guards;
    deadline timestamptz;  -- NULL until this call has to wait
BEGIN
    IF tenant IS NULL THEN
        RAISE 'the tenant to pin is NULL' USING ERRCODE = 'null_value_not_allowed';
    ELSIF pg_is_in_recovery() THEN
        RAISE 'cannot pin tenant % on a standby: a cutover does not wait for its transactions', tenant
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  HINT = 'Connect to the primary, or begin a REPEATABLE READ transaction with pgreshard.assert_owner().';
    END IF;
    SELECT s.tenant_type INTO tenant_type FROM pgreshard.this_shard s;
    tenant := pgreshard.normalize_id(tenant, tenant_type);
    LOOP
        part := pgreshard.resolve_part(tenant, key);
        BEGIN
            IF deadline IS NOT NULL THEN
                PERFORM pgreshard.wait_for_cutover(part, deadline);
            END IF;
            -- A split or a merge takes the lock too, so the part is final only now.
            IF pg_try_advisory_xact_lock_shared(pgreshard.lock_key(part))
               AND part = pgreshard.resolve_part(tenant, key)
            THEN
                guard := pgreshard.guard_of(part);
                IF pgreshard.uses_transaction_snapshot() THEN
                    PERFORM pgreshard.require_current_guard(part);
                END IF;
                EXIT WHEN guard.state IN ('open', 'armed');
                EXIT WHEN accepts_read_lease AND guard.state IN ('incoming', 'arriving') AND EXISTS (
                    SELECT FROM pgreshard.read_leases l
                    WHERE l.tenant = part AND l.route_epoch = guard.route_epoch AND l.read_until > clock_timestamp());
                IF guard.state IN ('away', 'incoming') THEN
                    PERFORM pgreshard.refuse(part, guard.state, guard.owner, guard.route_epoch);
                END IF;
            END IF;
            RAISE no_data_found;  -- releases the lock, which would block the next attempt
        EXCEPTION
            WHEN no_data_found THEN
            WHEN lock_not_available OR deadlock_detected THEN
                PERFORM pgreshard.refuse(part, 'closed', NULL, NULL);
        END;
        deadline := coalesce(deadline, clock_timestamp() + coalesce(
            nullif(current_setting('pgreshard.pin_timeout', true), ''), '5 s')::interval);
    END LOOP;
END $$;

CREATE FUNCTION pgreshard.pin_tenant(tenant text, key text DEFAULT NULL) RETURNS void LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgreshard.pin(tenant COLLATE "default", key COLLATE "default", false);
END $$;

CREATE FUNCTION pgreshard.pin_reads(tenant text, key text DEFAULT NULL) RETURNS void LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgreshard.pin(tenant COLLATE "default", key COLLATE "default", true);
END $$;
