-- What the application's writes run into. The triggers themselves come from cutover/fence/fences.cpp.

CREATE FUNCTION pgreshard.refuse(tenant text, state text, owner text, epoch bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF state IN ('armed', 'closed', 'arriving') THEN
        RAISE 'tenant % is being handed over to another shard', tenant
            USING ERRCODE = 'RS002', HINT = 'Try the transaction again.';
    END IF;
    RAISE 'tenant % lives on shard %', tenant, owner
        USING ERRCODE = 'RS001', HINT = 'Run the transaction on that shard.',
              DETAIL = json_build_object('tenant', tenant, 'shard', owner, 'epoch', epoch);
END $$;

-- A tenant's guard, or what the lack of one means.
CREATE FUNCTION pgreshard.guard_of(tenant text) RETURNS pgreshard.guards
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    guard pgreshard.guards;
BEGIN
    SELECT * INTO guard FROM pgreshard.guards g WHERE g.tenant = guard_of.tenant;
    IF NOT FOUND THEN
        SELECT CASE WHEN name = home THEN 'open' ELSE 'away' END, home, 0
        INTO guard.state, guard.owner, guard.route_epoch FROM pgreshard.this_shard;
    END IF;
    RETURN guard;
END $$;

-- Raises unless this transaction may write the tenant's rows.
CREATE FUNCTION pgreshard.admit(tenant text) RETURNS void LANGUAGE plpgsql STRICT
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
DECLARE
    guard pgreshard.guards;
BEGIN
    SELECT * INTO guard FROM pgreshard.guard_of(tenant);
    IF guard.state = 'open' THEN
        RETURN;  -- arming waits for this transaction to end
    END IF;
    -- To wait for the lock would deadlock with the drain, and stall the tenants queued behind us.
    IF guard.state <> 'armed' OR NOT pg_try_advisory_xact_lock_shared(pgreshard.lock_key(tenant)) THEN
        PERFORM pgreshard.refuse(tenant, guard.state, guard.owner, guard.route_epoch);
    END IF;
    -- The guard may have closed just before we got the lock.
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        -- Raises 40001 if the snapshot shows a stale guard. The block is then undone, because a
        -- row lock that lasted would keep a handoff from letting go.
        BEGIN
            PERFORM FROM pgreshard.guards g WHERE g.tenant = admit.tenant FOR SHARE;
            RAISE no_data_found;
        EXCEPTION WHEN no_data_found THEN
        END;
    ELSE
        SELECT * INTO guard FROM pgreshard.guard_of(tenant);
    END IF;
    IF guard.state NOT IN ('open', 'armed') THEN
        PERFORM pgreshard.refuse(tenant, guard.state, guard.owner, guard.route_epoch);
    END IF;
END $$;

-- Writes the functions that the triggers' WHEN clauses call. pgreshard.fence(old, new) takes a
-- row's owner before and after a write. It holds the tenants that need no look at their guard as a
-- constant, so their writes evaluate one expression and run no query. It raises or lets the row
-- pass, and returns true, which queues a trigger event, only if the owner has changed. It has no SET
-- clause, which would double its cost, so every name in it is qualified.
-- pgreshard.fence_parts does the same for the buckets of split tenants, by their names.
CREATE FUNCTION pgreshard.rebuild_fence() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    shard pgreshard.this_shard;
    at_home boolean;
    listed text[];
    membership text;
    bucket_membership text;
    same_owner text;
    wanted record;
    fence text := $body$BEGIN
        IF (%1$s AND %2$s (%3$s)) IS NOT TRUE THEN
            PERFORM pgreshard.admit($1::pg_catalog.text COLLATE pg_catalog."default");
            IF (%1$s) IS NOT TRUE AND ($1 IS NOT NULL OR $2 IS NOT NULL) THEN
                PERFORM pgreshard.admit($2::pg_catalog.text COLLATE pg_catalog."default");
                adopted := true;
            END IF;
        END IF;
    END$body$;
BEGIN
    SELECT * INTO shard FROM pgreshard.this_shard FOR UPDATE;
    at_home := shard.name = shard.home;
    listed := ARRAY(SELECT tenant FROM pgreshard.guards WHERE (state = 'open') <> at_home);
    IF shard.tenant_type = 'bigint' THEN
        SELECT format('%L::pg_catalog.int8multirange OPERATOR(pg_catalog.@>) $1',
                      coalesce(range_agg(int8range(id, nullif(id, 9223372036854775807), '[]')), '{}'))
        INTO membership FROM (SELECT name::bigint FROM unnest(listed) name WHERE strpos(name, '#') = 0) whole(id);
    ELSE
        SELECT format('%L::pg_catalog.jsonb OPERATOR(pg_catalog.?) $1::pg_catalog.text',
                      coalesce(jsonb_object_agg(id, NULL::integer), '{}'))
        INTO membership FROM unnest(listed) id;
    END IF;
    SELECT format('%L::pg_catalog.jsonb OPERATOR(pg_catalog.?) $1', coalesce(jsonb_object_agg(id, NULL::integer), '{}'))
    INTO bucket_membership FROM unnest(listed) id WHERE strpos(id, '#') > 0;
    same_owner := format('$1 %s OPERATOR(pg_catalog.=) $2',
                         CASE shard.tenant_type WHEN 'text' THEN 'COLLATE pg_catalog."C"' END);
    FOR wanted IN SELECT * FROM (VALUES
        (format('pgreshard.fence(%1$s, %1$s)', shard.tenant_type),
         format('pgreshard.fence(%1$s, %1$s, OUT adopted boolean)', shard.tenant_type),
         format(fence, same_owner, CASE WHEN at_home THEN 'NOT' END, membership)),
        ('pgreshard.fence_parts(text, text)', 'pgreshard.fence_parts(text, text, OUT adopted boolean)',
         format(fence, '$1 COLLATE pg_catalog."C" OPERATOR(pg_catalog.=) $2',
                'pg_catalog.strpos($1 COLLATE pg_catalog."C", ''#'') OPERATOR(pg_catalog.>) 0 AND'
                || CASE WHEN at_home THEN ' NOT' ELSE '' END, bucket_membership)),
        ('pgreshard.fence_is_up()', 'pgreshard.fence_is_up()',
         format('BEGIN RETURN %s; END', (NOT at_home OR cardinality(listed) > 0)::text))
    ) functions(identity, head, body) LOOP
        CONTINUE WHEN wanted.body = (SELECT prosrc FROM pg_proc WHERE oid = to_regprocedure(wanted.identity));
        EXECUTE format('CREATE OR REPLACE FUNCTION %1$s RETURNS boolean LANGUAGE plpgsql STABLE AS %2$L;'
                       'GRANT EXECUTE ON FUNCTION %1$s TO PUBLIC', wanted.head, wanted.body);
    END LOOP;
END $$;

-- Rises whenever a row that owns others may have passed to another tenant. Whoever is writing those
-- others may not see that, and so not hold the new owner's lock: a handoff then waits them out.
CREATE SEQUENCE pgreshard.adoptions;

-- The functions of the triggers whose WHEN clause does the work: of a table whose rows own no
-- others, and of one whose rows do.
CREATE FUNCTION pgreshard.fence_passed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RETURN NULL;
END $$;

CREATE FUNCTION pgreshard.fence_adopted() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM nextval('pgreshard.adoptions');
    RETURN NULL;
END $$;

-- Whose the parents were that cleanup has deleted, where no foreign key would miss them.
CREATE TABLE pgreshard.departed_parents (
    parent regclass,
    key    bigint,  -- a hash of the joined columns
    tenant text NOT NULL,
    PRIMARY KEY (parent, key)
);

-- A query that shows a table's columns under the names that they had when a fence was made. It reads
-- the table, or with `of_parameter` the row $1. `numbers` has each column's number by its old name.
CREATE FUNCTION pgreshard.under_former_names(name text, id oid, numbers jsonb, of_parameter boolean)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    relation regclass := coalesce(to_regclass(name), id::regclass);
    columns text;
BEGIN
    IF pg_table_is_visible(relation) IS NULL THEN
        RAISE undefined_table USING MESSAGE = format('table %s does not exist', name);
    END IF;
    -- These functions see a new name even where the transaction's snapshot does not.
    SELECT string_agg(format('%I AS %I', present, key), ', ') INTO columns
    FROM jsonb_each_text(numbers), LATERAL (
        SELECT CASE WHEN relation = id AND has_column_privilege(id, value::smallint, 'SELECT')
                    THEN (pg_identify_object_as_address('pg_class'::regclass, id, value::integer)).object_names[3]
                    ELSE (SELECT attname::text FROM pg_attribute WHERE attrelid = relation AND attname = key) END
    ) named(present)
    WHERE present IS NOT NULL;
    RETURN format('SELECT %s FROM %s', columns,
                  CASE WHEN of_parameter THEN '(SELECT ($1).*) written'
                       WHEN pg_partition_root(relation) IS NULL THEN 'ONLY ' || relation
                       ELSE relation::text END);
END $$;

-- TRUNCATE writes every tenant that has rows here.
CREATE FUNCTION pgreshard.fence_truncate() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgreshard.admit(tenant) FROM pgreshard.guards WHERE state <> 'open' AND has_copy;
    RETURN NULL;
END $$;

CREATE FUNCTION pgreshard.fence_reference() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    home text := (SELECT s.home FROM pgreshard.this_shard s);
BEGIN
    RAISE 'reference table % is written on shard % only', TG_RELID::regclass, home
        USING ERRCODE = 'RS001', HINT = 'Run the transaction on that shard.',
              DETAIL = json_build_object('tenant', NULL, 'shard', home, 'epoch', 0);
END $$;

-- While a guard is closed, the new owner may already be taking writes.
CREATE FUNCTION pgreshard.owns(tenant text) RETURNS boolean LANGUAGE plpgsql
STABLE STRICT PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (pgreshard.guard_of(tenant COLLATE "default")).state IN ('open', 'armed');
END $$;

CREATE FUNCTION pgreshard.assert_owner(tenant text) RETURNS void LANGUAGE plpgsql
STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    guard pgreshard.guards := pgreshard.guard_of(tenant COLLATE "default");
BEGIN
    IF guard.state NOT IN ('open', 'armed') THEN
        PERFORM pgreshard.refuse(tenant, guard.state, guard.owner, guard.route_epoch);
    END IF;
END $$;

GRANT EXECUTE ON FUNCTION pgreshard.admit, pgreshard.owns, pgreshard.assert_owner TO PUBLIC;
REVOKE ALL ON FUNCTION pgreshard.fence_adopted, pgreshard.fence_truncate, pgreshard.fence_reference FROM PUBLIC;
