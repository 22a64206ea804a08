SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA pgreshard;
ALTER SCHEMA pgreshard OWNER TO reshard;
CREATE FUNCTION pgreshard.admit(tenant text) RETURNS void
    LANGUAGE plpgsql STRICT SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET row_security TO 'off'
    AS $$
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
ALTER FUNCTION pgreshard.admit(tenant text) OWNER TO reshard;
CREATE FUNCTION pgreshard.arm_guards(tenants text[], new_epoch bigint, armer bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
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
ALTER FUNCTION pgreshard.arm_guards(tenants text[], new_epoch bigint, armer bigint) OWNER TO reshard;
CREATE FUNCTION pgreshard.assert_owner(tenant text) RETURNS void
    LANGUAGE plpgsql STRICT SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    guard pgreshard.guards := pgreshard.guard_of(tenant COLLATE "default");
BEGIN
    IF guard.state NOT IN ('open', 'armed') THEN
        PERFORM pgreshard.refuse(tenant, guard.state, guard.owner, guard.route_epoch);
    END IF;
END $$;
ALTER FUNCTION pgreshard.assert_owner(tenant text) OWNER TO reshard;
CREATE FUNCTION pgreshard.begin_write(move_id bigint, epoch bigint, purpose text, tenants text[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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
ALTER FUNCTION pgreshard.begin_write(move_id bigint, epoch bigint, purpose text, tenants text[]) OWNER TO reshard;
CREATE FUNCTION pgreshard.close_guards(tenants text[], attempt bigint, armer bigint, deadline timestamp with time zone) RETURNS void
    LANGUAGE plpgsql
    AS $$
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
ALTER FUNCTION pgreshard.close_guards(tenants text[], attempt bigint, armer bigint, deadline timestamp with time zone) OWNER TO reshard;
CREATE FUNCTION pgreshard.fence(bigint, bigint, OUT adopted boolean) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $_$BEGIN
        IF ($1  OPERATOR(pg_catalog.=) $2 AND  ('{[1,2)}'::pg_catalog.int8multirange OPERATOR(pg_catalog.@>) $1)) IS NOT TRUE THEN
            PERFORM pgreshard.admit($1::pg_catalog.text COLLATE pg_catalog."default");
            IF ($1  OPERATOR(pg_catalog.=) $2) IS NOT TRUE AND ($1 IS NOT NULL OR $2 IS NOT NULL) THEN
                PERFORM pgreshard.admit($2::pg_catalog.text COLLATE pg_catalog."default");
                adopted := true;
            END IF;
        END IF;
    END$_$;
ALTER FUNCTION pgreshard.fence(bigint, bigint, OUT adopted boolean) OWNER TO reshard;
CREATE FUNCTION pgreshard.fence_adopted() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    PERFORM nextval('pgreshard.adoptions');
    RETURN NULL;
END $$;
ALTER FUNCTION pgreshard.fence_adopted() OWNER TO reshard;
CREATE FUNCTION pgreshard.fence_d51acc450d6e722d() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET row_security TO 'off'
    AS $$-- The body of the trigger function for a table that is owned through joins.
#variable_conflict use_column
DECLARE
    pgreshard_old text[] := ARRAY[]::text[];
    pgreshard_new text[] := ARRAY[]::text[];
    pgreshard_owner text;
BEGIN
    BEGIN
        IF TG_OP <> 'INSERT' THEN pgreshard_old := ARRAY(SELECT found.pgreshard_tenant::text FROM (SELECT OLD.*) t, LATERAL (SELECT pgreshard_tenant FROM (SELECT above.pgreshard_tenant FROM (SELECT * FROM ONLY "public"."roles" owner_3 WHERE (owner_3."id" = t."role_id") ) owner_3, LATERAL (SELECT owner_3."account_id"::bigint AS pgreshard_tenant WHERE owner_3."account_id"::bigint IS NOT NULL) above) owners WHERE true) found WHERE '16520'::regclass IS NOT NULL); END IF;
        IF TG_OP <> 'DELETE' THEN pgreshard_new := coalesce(nullif(ARRAY(SELECT found.pgreshard_tenant::text FROM (SELECT NEW.*) t, LATERAL (SELECT pgreshard_tenant FROM (SELECT above.pgreshard_tenant FROM (SELECT * FROM ONLY "public"."roles" owner_3 WHERE (owner_3."id" = t."role_id") ) owner_3, LATERAL (SELECT owner_3."account_id"::bigint AS pgreshard_tenant WHERE owner_3."account_id"::bigint IS NOT NULL) above) owners WHERE true) found WHERE '16520'::regclass IS NOT NULL), '{}'), ARRAY(SELECT found.pgreshard_tenant::text FROM (SELECT NEW.*) t, LATERAL (SELECT pgreshard_tenant FROM (SELECT gone.tenant FROM pgreshard.departed_parents gone WHERE gone.parent = coalesce(to_regclass('"public"."roles"')::oid, 16531::oid) AND gone.key = hashtextextended(ROW(t."role_id")::text COLLATE "C", 0)) departed(pgreshard_tenant) WHERE (true
) UNION ALL SELECT NULL WHERE ((false)) IS NOT TRUE) found WHERE '16520'::regclass IS NOT NULL)); END IF;
    EXCEPTION WHEN undefined_table OR undefined_column OR undefined_function THEN
        -- A migration has changed the path. Until the next install, follow what it has renamed.
        BEGIN
            IF TG_OP <> 'INSERT' THEN EXECUTE 'WITH ' || 'pgreshard_table_3 AS NOT MATERIALIZED (' || pgreshard.under_former_names('"public"."roles"', '16531', '{"id": 1, "account_id": 2}', false) || ')' || ', ' || 'pgreshard_table_4 AS NOT MATERIALIZED (' || pgreshard.under_former_names('"public"."permissions"', '16520', '{"id": 1, "role_id": 2}', true) || ')' || ' SELECT ARRAY(SELECT found.pgreshard_tenant::text FROM (TABLE pgreshard_table_4) t, LATERAL (SELECT pgreshard_tenant FROM (SELECT above.pgreshard_tenant FROM (SELECT * FROM pgreshard_table_3 owner_3 WHERE (owner_3."id" = t."role_id") ) owner_3, LATERAL (SELECT owner_3."account_id"::bigint AS pgreshard_tenant WHERE owner_3."account_id"::bigint IS NOT NULL) above) owners WHERE true) found WHERE ''16520''::regclass IS NOT NULL)' INTO pgreshard_old USING OLD; END IF;
            IF TG_OP <> 'DELETE' THEN EXECUTE 'WITH ' || 'pgreshard_table_3 AS NOT MATERIALIZED (' || pgreshard.under_former_names('"public"."roles"', '16531', '{"id": 1, "account_id": 2}', false) || ')' || ', ' || 'pgreshard_table_4 AS NOT MATERIALIZED (' || pgreshard.under_former_names('"public"."permissions"', '16520', '{"id": 1, "role_id": 2}', true) || ')' || ' SELECT coalesce(nullif(ARRAY(SELECT found.pgreshard_tenant::text FROM (TABLE pgreshard_table_4) t, LATERAL (SELECT pgreshard_tenant FROM (SELECT above.pgreshard_tenant FROM (SELECT * FROM pgreshard_table_3 owner_3 WHERE (owner_3."id" = t."role_id") ) owner_3, LATERAL (SELECT owner_3."account_id"::bigint AS pgreshard_tenant WHERE owner_3."account_id"::bigint IS NOT NULL) above) owners WHERE true) found WHERE ''16520''::regclass IS NOT NULL), ''{}''), ARRAY(SELECT found.pgreshard_tenant::text FROM (TABLE pgreshard_table_4) t, LATERAL (SELECT pgreshard_tenant FROM (SELECT gone.tenant FROM pgreshard.departed_parents gone WHERE gone.parent = coalesce(to_regclass(''"public"."roles"'')::oid, 16531::oid) AND gone.key = hashtextextended(ROW(t."role_id")::text COLLATE "C", 0)) departed(pgreshard_tenant) WHERE (true
) UNION ALL SELECT NULL WHERE ((false)) IS NOT TRUE) found WHERE ''16520''::regclass IS NOT NULL))' INTO pgreshard_new USING NEW; END IF;
        EXCEPTION WHEN undefined_table OR undefined_column OR undefined_function THEN
            -- The path is gone, so the table is like a new one, of which nobody has said who owns it.
            RAISE WARNING 'the pgreshard fence on % is out of date: %', TG_RELID::regclass, SQLERRM
                USING HINT = 'Run pgreshard install.';
            RETURN NULL;
        END;
    END;
    FOREACH pgreshard_owner IN ARRAY pgreshard_old || pgreshard_new LOOP
        IF strpos(pgreshard_owner, '#') > 0 THEN
            PERFORM pgreshard.fence_parts(pgreshard_owner, pgreshard_owner);
        ELSE
            PERFORM pgreshard.fence(pgreshard_owner::bigint, pgreshard_owner::bigint);
        END IF;
    END LOOP;
    -- A new row may be ahead of its parent. One that cannot be has NULL for an owner.
    IF (CASE TG_OP WHEN 'INSERT' THEN cardinality(pgreshard_new) = 0
                   WHEN 'UPDATE' THEN pgreshard_old <> array_remove(pgreshard_new, NULL)
                   ELSE false END) THEN
        PERFORM nextval('pgreshard.adoptions');
    END IF;
    RETURN NULL;
END
$$;
ALTER FUNCTION pgreshard.fence_d51acc450d6e722d() OWNER TO reshard;
CREATE FUNCTION pgreshard.fence_is_up() RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$BEGIN RETURN true; END$$;
ALTER FUNCTION pgreshard.fence_is_up() OWNER TO reshard;
CREATE FUNCTION pgreshard.fence_parts(text, text, OUT adopted boolean) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $_$BEGIN
        IF ($1 COLLATE pg_catalog."C" OPERATOR(pg_catalog.=) $2 AND pg_catalog.strpos($1 COLLATE pg_catalog."C", '#') OPERATOR(pg_catalog.>) 0 AND ('{}'::pg_catalog.jsonb OPERATOR(pg_catalog.?) $1)) IS NOT TRUE THEN
            PERFORM pgreshard.admit($1::pg_catalog.text COLLATE pg_catalog."default");
            IF ($1 COLLATE pg_catalog."C" OPERATOR(pg_catalog.=) $2) IS NOT TRUE AND ($1 IS NOT NULL OR $2 IS NOT NULL) THEN
                PERFORM pgreshard.admit($2::pg_catalog.text COLLATE pg_catalog."default");
                adopted := true;
            END IF;
        END IF;
    END$_$;
ALTER FUNCTION pgreshard.fence_parts(text, text, OUT adopted boolean) OWNER TO reshard;
CREATE FUNCTION pgreshard.fence_passed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN NULL;
END $$;
ALTER FUNCTION pgreshard.fence_passed() OWNER TO reshard;
CREATE FUNCTION pgreshard.fence_reference() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    home text := (SELECT s.home FROM pgreshard.this_shard s);
BEGIN
    RAISE 'reference table % is written on shard % only', TG_RELID::regclass, home
        USING ERRCODE = 'RS001', HINT = 'Run the transaction on that shard.',
              DETAIL = json_build_object('tenant', NULL, 'shard', home, 'epoch', 0);
END $$;
ALTER FUNCTION pgreshard.fence_reference() OWNER TO reshard;
CREATE FUNCTION pgreshard.fence_truncate() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    PERFORM pgreshard.admit(tenant) FROM pgreshard.guards WHERE state <> 'open' AND has_copy;
    RETURN NULL;
END $$;
ALTER FUNCTION pgreshard.fence_truncate() OWNER TO reshard;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE pgreshard.guards (
    tenant text NOT NULL,
    state text NOT NULL,
    owner text NOT NULL,
    route_epoch bigint NOT NULL,
    epoch bigint NOT NULL,
    armed_by bigint,
    has_copy boolean NOT NULL,
    closed_in pg_snapshot,
    CONSTRAINT guards_state_check CHECK ((state = ANY (ARRAY['open'::text, 'armed'::text, 'closed'::text, 'away'::text, 'incoming'::text, 'arriving'::text])))
);
ALTER TABLE pgreshard.guards OWNER TO reshard;
CREATE FUNCTION pgreshard.guard_of(tenant text) RETURNS pgreshard.guards
    LANGUAGE plpgsql STABLE PARALLEL SAFE
    AS $$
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
ALTER FUNCTION pgreshard.guard_of(tenant text) OWNER TO reshard;
CREATE FUNCTION pgreshard.lock_key(tenant text) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN hashtextextended(('pgreshard tenant '::text || tenant), (0)::bigint);
ALTER FUNCTION pgreshard.lock_key(tenant text) OWNER TO reshard;
CREATE FUNCTION pgreshard.owns(tenant text) RETURNS boolean
    LANGUAGE plpgsql STABLE STRICT SECURITY DEFINER PARALLEL SAFE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN (pgreshard.guard_of(tenant COLLATE "default")).state IN ('open', 'armed');
END $$;
ALTER FUNCTION pgreshard.owns(tenant text) OWNER TO reshard;
CREATE FUNCTION pgreshard.part(tenant text, key text) RETURNS text
    LANGUAGE plpgsql STABLE SECURITY DEFINER PARALLEL SAFE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN coalesce((
        SELECT s.tenant || '#' || get_byte(sha256(convert_to(coalesce(key, ''), 'UTF8')), 0)
                                  % (s.definition ->> 'buckets')::integer
        FROM pgreshard.fenced_splits s WHERE s.tenant = part.tenant COLLATE "default"), tenant);
END $$;
ALTER FUNCTION pgreshard.part(tenant text, key text) OWNER TO reshard;
CREATE FUNCTION pgreshard.rebuild_fence() RETURNS void
    LANGUAGE plpgsql
    AS $_$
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
END $_$;
ALTER FUNCTION pgreshard.rebuild_fence() OWNER TO reshard;
CREATE FUNCTION pgreshard.refuse(tenant text, state text, owner text, epoch bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF state IN ('armed', 'closed', 'arriving') THEN
        RAISE 'tenant % is being handed over to another shard', tenant
            USING ERRCODE = 'RS002', HINT = 'Try the transaction again.';
    END IF;
    RAISE 'tenant % lives on shard %', tenant, owner
        USING ERRCODE = 'RS001', HINT = 'Run the transaction on that shard.',
              DETAIL = json_build_object('tenant', tenant, 'shard', owner, 'epoch', epoch);
END $$;
ALTER FUNCTION pgreshard.refuse(tenant text, state text, owner text, epoch bigint) OWNER TO reshard;
CREATE FUNCTION pgreshard.require_shard(expected_name text, expected_fleet text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pgreshard.this_shard WHERE name = expected_name AND fleet = expected_fleet) THEN
        RAISE 'this database is not shard % of this fleet; correct its url', expected_name;
    END IF;
END $$;
ALTER FUNCTION pgreshard.require_shard(expected_name text, expected_fleet text) OWNER TO reshard;
CREATE FUNCTION pgreshard.restart_sequence(sequence regclass, step bigint, remainder bigint, beyond bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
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
ALTER FUNCTION pgreshard.restart_sequence(sequence regclass, step bigint, remainder bigint, beyond bigint) OWNER TO reshard;
CREATE FUNCTION pgreshard.sequence_position(sequence regclass) RETURNS bigint
    LANGUAGE plpgsql
    AS $_$
DECLARE
    reached bigint := pg_sequence_last_value(sequence);
BEGIN
    IF reached IS NULL THEN
        EXECUTE format('SELECT last_value - CASE WHEN is_called THEN 0 ELSE sign(seqincrement::numeric) END '
                       'FROM %s, pg_sequence WHERE seqrelid = $1', sequence) INTO reached USING sequence;
    END IF;
    RETURN reached;
END $_$;
ALTER FUNCTION pgreshard.sequence_position(sequence regclass) OWNER TO reshard;
CREATE FUNCTION pgreshard.set_guards(tenants text[], from_states text[], new_state text, new_epoch bigint, new_owner text, new_route_epoch bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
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
ALTER FUNCTION pgreshard.set_guards(tenants text[], from_states text[], new_state text, new_epoch bigint, new_owner text, new_route_epoch bigint) OWNER TO reshard;
CREATE FUNCTION pgreshard.step(state text) RETURNS integer
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN (state = ANY (ARRAY['armed'::text, 'incoming'::text])) THEN 0 WHEN (state = ANY (ARRAY['closed'::text, 'arriving'::text])) THEN 1 ELSE 2 END;
ALTER FUNCTION pgreshard.step(state text) OWNER TO reshard;
CREATE FUNCTION pgreshard.top_up_sequence(sequence regclass, step bigint, beyond bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    drawn bigint;
BEGIN
    LOOP
        drawn := nextval(sequence);
        EXIT WHEN CASE WHEN step > 0 THEN drawn >= beyond ELSE drawn <= beyond END;
    END LOOP;
    RETURN drawn;
END $$;
ALTER FUNCTION pgreshard.top_up_sequence(sequence regclass, step bigint, beyond bigint) OWNER TO reshard;
CREATE FUNCTION pgreshard.under_former_names(name text, id oid, numbers jsonb, of_parameter boolean) RETURNS text
    LANGUAGE plpgsql
    AS $_$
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
END $_$;
ALTER FUNCTION pgreshard.under_former_names(name text, id oid, numbers jsonb, of_parameter boolean) OWNER TO reshard;
CREATE SEQUENCE pgreshard.adoptions
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER TABLE pgreshard.adoptions OWNER TO reshard;
CREATE TABLE pgreshard.borrowed_rows (
    table_name text NOT NULL,
    key text[] NOT NULL
);
ALTER TABLE ONLY pgreshard.borrowed_rows REPLICA IDENTITY FULL;
ALTER TABLE pgreshard.borrowed_rows OWNER TO reshard;
CREATE TABLE pgreshard.copies (
    move bigint NOT NULL,
    lease_epoch bigint NOT NULL
);
ALTER TABLE pgreshard.copies OWNER TO reshard;
CREATE TABLE pgreshard.copy_chunks (
    move bigint NOT NULL,
    table_name text NOT NULL,
    piece integer NOT NULL
);
ALTER TABLE pgreshard.copy_chunks OWNER TO reshard;
CREATE TABLE pgreshard.copy_streams (
    move bigint NOT NULL,
    next_lsn pg_lsn NOT NULL,
    held_back pg_lsn[] DEFAULT '{}'::pg_lsn[] NOT NULL,
    fingerprint text NOT NULL,
    needs_repair boolean NOT NULL,
    timeline bigint DEFAULT 0 NOT NULL
);
ALTER TABLE pgreshard.copy_streams OWNER TO reshard;
CREATE TABLE pgreshard.copy_tables (
    move bigint NOT NULL,
    table_name text NOT NULL,
    range_column text,
    bounds text[] NOT NULL,
    estimated_rows bigint NOT NULL,
    next_lsn pg_lsn DEFAULT '0/0'::pg_lsn NOT NULL,
    held_back pg_lsn[] DEFAULT '{}'::pg_lsn[] NOT NULL
);
ALTER TABLE pgreshard.copy_tables OWNER TO reshard;
CREATE TABLE pgreshard.departed_parents (
    parent regclass NOT NULL,
    key bigint NOT NULL,
    tenant text NOT NULL
);
ALTER TABLE pgreshard.departed_parents OWNER TO reshard;
CREATE TABLE pgreshard.dropped_indexes (
    index_name text NOT NULL,
    table_name text NOT NULL,
    definition text NOT NULL
);
ALTER TABLE pgreshard.dropped_indexes OWNER TO reshard;
CREATE TABLE pgreshard.fenced_splits (
    tenant text NOT NULL,
    definition jsonb NOT NULL
);
ALTER TABLE pgreshard.fenced_splits OWNER TO reshard;
CREATE TABLE pgreshard.seal_marks (
    epoch bigint NOT NULL,
    marked_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE pgreshard.seal_marks OWNER TO reshard;
CREATE TABLE pgreshard.stale_keys (
    move bigint NOT NULL,
    table_name text NOT NULL,
    key text[] NOT NULL
);
ALTER TABLE ONLY pgreshard.stale_keys REPLICA IDENTITY FULL;
ALTER TABLE pgreshard.stale_keys OWNER TO reshard;
CREATE TABLE pgreshard.this_shard (
    only_row boolean DEFAULT true NOT NULL,
    format integer NOT NULL,
    name text NOT NULL,
    home text NOT NULL,
    fleet text NOT NULL,
    tenant_type text NOT NULL,
    seeded boolean DEFAULT false NOT NULL,
    CONSTRAINT this_shard_only_row_check CHECK (only_row),
    CONSTRAINT this_shard_tenant_type_check CHECK ((tenant_type = ANY (ARRAY['bigint'::text, 'uuid'::text, 'text'::text])))
);
ALTER TABLE pgreshard.this_shard OWNER TO reshard;
CREATE TABLE public.accounts (
    id bigint NOT NULL,
    slug text NOT NULL
);
ALTER TABLE public.accounts OWNER TO reshard;
CREATE SEQUENCE public.accounts_id_seq
    START WITH 1
    INCREMENT BY 32
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER TABLE public.accounts_id_seq OWNER TO reshard;
ALTER SEQUENCE public.accounts_id_seq OWNED BY public.accounts.id;
CREATE TABLE public.grants (
    id bigint NOT NULL,
    account_id bigint NOT NULL,
    role_id bigint NOT NULL
);
ALTER TABLE public.grants OWNER TO reshard;
CREATE SEQUENCE public.grants_id_seq
    START WITH 1
    INCREMENT BY 32
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER TABLE public.grants_id_seq OWNER TO reshard;
ALTER SEQUENCE public.grants_id_seq OWNED BY public.grants.id;
CREATE TABLE public.memberships (
    id bigint NOT NULL,
    account_id bigint NOT NULL,
    user_id bigint NOT NULL
);
ALTER TABLE public.memberships OWNER TO reshard;
CREATE SEQUENCE public.memberships_id_seq
    START WITH 1
    INCREMENT BY 32
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER TABLE public.memberships_id_seq OWNER TO reshard;
ALTER SEQUENCE public.memberships_id_seq OWNED BY public.memberships.id;
CREATE TABLE public.permissions (
    id bigint NOT NULL,
    role_id bigint NOT NULL,
    action text
);
ALTER TABLE public.permissions OWNER TO reshard;
CREATE SEQUENCE public.permissions_id_seq
    START WITH 1
    INCREMENT BY 32
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER TABLE public.permissions_id_seq OWNER TO reshard;
ALTER SEQUENCE public.permissions_id_seq OWNED BY public.permissions.id;
CREATE TABLE public.plans (
    id integer NOT NULL,
    name text NOT NULL
);
ALTER TABLE public.plans OWNER TO reshard;
CREATE TABLE public.roles (
    id bigint NOT NULL,
    account_id bigint,
    name text
);
ALTER TABLE public.roles OWNER TO reshard;
CREATE SEQUENCE public.roles_id_seq
    START WITH 1
    INCREMENT BY 32
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER TABLE public.roles_id_seq OWNER TO reshard;
ALTER SEQUENCE public.roles_id_seq OWNED BY public.roles.id;
CREATE TABLE public.users (
    id bigint NOT NULL,
    email text NOT NULL,
    password text,
    plan_id integer,
    invited_by bigint
);
ALTER TABLE public.users OWNER TO reshard;
CREATE SEQUENCE public.users_id_seq
    START WITH 1
    INCREMENT BY 32
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER TABLE public.users_id_seq OWNER TO reshard;
ALTER SEQUENCE public.users_id_seq OWNED BY public.users.id;
ALTER TABLE ONLY public.accounts ALTER COLUMN id SET DEFAULT nextval('public.accounts_id_seq'::regclass);
ALTER TABLE ONLY public.grants ALTER COLUMN id SET DEFAULT nextval('public.grants_id_seq'::regclass);
ALTER TABLE ONLY public.memberships ALTER COLUMN id SET DEFAULT nextval('public.memberships_id_seq'::regclass);
ALTER TABLE ONLY public.permissions ALTER COLUMN id SET DEFAULT nextval('public.permissions_id_seq'::regclass);
ALTER TABLE ONLY public.roles ALTER COLUMN id SET DEFAULT nextval('public.roles_id_seq'::regclass);
ALTER TABLE ONLY public.users ALTER COLUMN id SET DEFAULT nextval('public.users_id_seq'::regclass);
COPY pgreshard.borrowed_rows (table_name, key) FROM stdin;
"public"."roles"	{1}
"public"."roles"	{2}
\.
COPY pgreshard.copies (move, lease_epoch) FROM stdin;
1	1
\.
COPY pgreshard.copy_chunks (move, table_name, piece) FROM stdin;
\.
COPY pgreshard.copy_streams (move, next_lsn, held_back, fingerprint, needs_repair, timeline) FROM stdin;
\.
COPY pgreshard.copy_tables (move, table_name, range_column, bounds, estimated_rows, next_lsn, held_back) FROM stdin;
\.
COPY pgreshard.departed_parents (parent, key, tenant) FROM stdin;
\.
COPY pgreshard.dropped_indexes (index_name, table_name, definition) FROM stdin;
\.
COPY pgreshard.fenced_splits (tenant, definition) FROM stdin;
\.
COPY pgreshard.guards (tenant, state, owner, route_epoch, epoch, armed_by, has_copy, closed_in) FROM stdin;
1	open	s1	3	3	\N	t	\N
\.
COPY pgreshard.seal_marks (epoch, marked_at) FROM stdin;
4	2027-01-07 16:09:37.534243+00
\.
COPY pgreshard.stale_keys (move, table_name, key) FROM stdin;
\.
COPY pgreshard.this_shard (only_row, format, name, home, fleet, tenant_type, seeded) FROM stdin;
t	1	s1	main	85f7d665	bigint	f
\.
COPY public.accounts (id, slug) FROM stdin;
1	renamed
\.
COPY public.grants (id, account_id, role_id) FROM stdin;
1	1	1
2	1	2
3	1	4
\.
COPY public.memberships (id, account_id, user_id) FROM stdin;
1	1	1
2	1	2
3	1	3
4	1	4
65	1	65
97	1	97
129	1	129
161	1	161
\.
COPY public.permissions (id, role_id, action) FROM stdin;
4	4	read
65	65	audit
\.
COPY public.plans (id, name) FROM stdin;
1	free
2	paid
\.
COPY public.roles (id, account_id, name) FROM stdin;
4	1	own
1	\N	admin
2	\N	reader
65	\N	auditor
\.
COPY public.users (id, email, password, plan_id, invited_by) FROM stdin;
1	user1	initial	1	\N
3	user3	initial	1	\N
4	user4	initial	1	\N
65	new	from s1	\N	\N
97	duplicate	from s1	\N	\N
129	invited	from s1	\N	65
161	invited-by-duplicate	from s1	\N	97
2	user2	from s1	1	\N
\.
SELECT pg_catalog.setval('pgreshard.adoptions', 1, false);
SELECT pg_catalog.setval('public.accounts_id_seq', 33, true);
SELECT pg_catalog.setval('public.grants_id_seq', 33, true);
SELECT pg_catalog.setval('public.memberships_id_seq', 161, true);
SELECT pg_catalog.setval('public.permissions_id_seq', 65, true);
SELECT pg_catalog.setval('public.roles_id_seq', 65, true);
SELECT pg_catalog.setval('public.users_id_seq', 161, true);
ALTER TABLE ONLY pgreshard.copies
    ADD CONSTRAINT copies_pkey PRIMARY KEY (move);
ALTER TABLE ONLY pgreshard.copy_chunks
    ADD CONSTRAINT copy_chunks_pkey PRIMARY KEY (move, table_name, piece);
ALTER TABLE ONLY pgreshard.copy_streams
    ADD CONSTRAINT copy_streams_pkey PRIMARY KEY (move);
ALTER TABLE ONLY pgreshard.copy_tables
    ADD CONSTRAINT copy_tables_pkey PRIMARY KEY (move, table_name);
ALTER TABLE ONLY pgreshard.departed_parents
    ADD CONSTRAINT departed_parents_pkey PRIMARY KEY (parent, key);
ALTER TABLE ONLY pgreshard.dropped_indexes
    ADD CONSTRAINT dropped_indexes_pkey PRIMARY KEY (index_name);
ALTER TABLE ONLY pgreshard.fenced_splits
    ADD CONSTRAINT fenced_splits_pkey PRIMARY KEY (tenant);
ALTER TABLE ONLY pgreshard.guards
    ADD CONSTRAINT guards_pkey PRIMARY KEY (tenant);
ALTER TABLE ONLY pgreshard.seal_marks
    ADD CONSTRAINT seal_marks_pkey PRIMARY KEY (epoch);
ALTER TABLE ONLY pgreshard.this_shard
    ADD CONSTRAINT this_shard_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_slug_key UNIQUE (slug);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.memberships
    ADD CONSTRAINT memberships_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.permissions
    ADD CONSTRAINT permissions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.plans
    ADD CONSTRAINT plans_name_key UNIQUE (name);
ALTER TABLE ONLY public.plans
    ADD CONSTRAINT plans_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.roles
    ADD CONSTRAINT roles_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_email_key UNIQUE (email);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);
CREATE INDEX borrowed_rows_key_idx ON pgreshard.borrowed_rows USING hash (key);
CREATE INDEX guards_in_handoff ON pgreshard.guards USING btree (state) WHERE (state = ANY (ARRAY['armed'::text, 'closed'::text]));
CREATE INDEX stale_keys_move_table_name_idx ON pgreshard.stale_keys USING btree (move, table_name);
CREATE TRIGGER pgreshard_delete AFTER DELETE ON public.accounts FOR EACH ROW WHEN (pgreshard.fence(old.id, old.id)) EXECUTE FUNCTION pgreshard.fence_passed('6e4237dc8aba03f9');
CREATE TRIGGER pgreshard_delete AFTER DELETE ON public.grants FOR EACH ROW WHEN (pgreshard.fence(old.account_id, old.account_id)) EXECUTE FUNCTION pgreshard.fence_passed('e76f2a3aecbc52ab');
CREATE TRIGGER pgreshard_delete AFTER DELETE ON public.memberships FOR EACH ROW WHEN (pgreshard.fence(old.account_id, old.account_id)) EXECUTE FUNCTION pgreshard.fence_passed('e76f2a3aecbc52ab');
CREATE TRIGGER pgreshard_delete AFTER DELETE ON public.permissions FOR EACH ROW WHEN (pgreshard.fence_is_up()) EXECUTE FUNCTION pgreshard.fence_d51acc450d6e722d('d51acc450d6e722d');
CREATE TRIGGER pgreshard_delete AFTER DELETE ON public.plans FOR EACH ROW WHEN (true) EXECUTE FUNCTION pgreshard.fence_reference('reference');
CREATE TRIGGER pgreshard_delete AFTER DELETE ON public.roles FOR EACH ROW WHEN (pgreshard.fence(old.account_id, old.account_id)) EXECUTE FUNCTION pgreshard.fence_adopted('b48731e5036d1f07');
CREATE TRIGGER pgreshard_insert AFTER INSERT ON public.accounts FOR EACH ROW WHEN (pgreshard.fence(new.id, new.id)) EXECUTE FUNCTION pgreshard.fence_passed('6e4237dc8aba03f9');
CREATE TRIGGER pgreshard_insert AFTER INSERT ON public.grants FOR EACH ROW WHEN (pgreshard.fence(new.account_id, new.account_id)) EXECUTE FUNCTION pgreshard.fence_passed('e76f2a3aecbc52ab');
CREATE TRIGGER pgreshard_insert AFTER INSERT ON public.memberships FOR EACH ROW WHEN (pgreshard.fence(new.account_id, new.account_id)) EXECUTE FUNCTION pgreshard.fence_passed('e76f2a3aecbc52ab');
CREATE TRIGGER pgreshard_insert AFTER INSERT ON public.permissions FOR EACH ROW WHEN (pgreshard.fence_is_up()) EXECUTE FUNCTION pgreshard.fence_d51acc450d6e722d('d51acc450d6e722d');
CREATE TRIGGER pgreshard_insert AFTER INSERT ON public.plans FOR EACH ROW WHEN (true) EXECUTE FUNCTION pgreshard.fence_reference('reference');
CREATE TRIGGER pgreshard_insert AFTER INSERT ON public.roles FOR EACH ROW WHEN (pgreshard.fence(new.account_id, new.account_id)) EXECUTE FUNCTION pgreshard.fence_adopted('b48731e5036d1f07');
CREATE TRIGGER pgreshard_truncate BEFORE TRUNCATE ON public.accounts FOR EACH STATEMENT EXECUTE FUNCTION pgreshard.fence_truncate('6e4237dc8aba03f9');
CREATE TRIGGER pgreshard_truncate BEFORE TRUNCATE ON public.grants FOR EACH STATEMENT EXECUTE FUNCTION pgreshard.fence_truncate('e76f2a3aecbc52ab');
CREATE TRIGGER pgreshard_truncate BEFORE TRUNCATE ON public.memberships FOR EACH STATEMENT EXECUTE FUNCTION pgreshard.fence_truncate('e76f2a3aecbc52ab');
CREATE TRIGGER pgreshard_truncate BEFORE TRUNCATE ON public.permissions FOR EACH STATEMENT EXECUTE FUNCTION pgreshard.fence_truncate('d51acc450d6e722d');
CREATE TRIGGER pgreshard_truncate BEFORE TRUNCATE ON public.plans FOR EACH STATEMENT EXECUTE FUNCTION pgreshard.fence_reference('reference');
CREATE TRIGGER pgreshard_truncate BEFORE TRUNCATE ON public.roles FOR EACH STATEMENT EXECUTE FUNCTION pgreshard.fence_truncate('b48731e5036d1f07');
CREATE TRIGGER pgreshard_update AFTER UPDATE ON public.accounts FOR EACH ROW WHEN (pgreshard.fence(old.id, new.id)) EXECUTE FUNCTION pgreshard.fence_passed('6e4237dc8aba03f9');
CREATE TRIGGER pgreshard_update AFTER UPDATE ON public.grants FOR EACH ROW WHEN (pgreshard.fence(old.account_id, new.account_id)) EXECUTE FUNCTION pgreshard.fence_passed('e76f2a3aecbc52ab');
CREATE TRIGGER pgreshard_update AFTER UPDATE ON public.memberships FOR EACH ROW WHEN (pgreshard.fence(old.account_id, new.account_id)) EXECUTE FUNCTION pgreshard.fence_passed('e76f2a3aecbc52ab');
CREATE TRIGGER pgreshard_update AFTER UPDATE ON public.permissions FOR EACH ROW WHEN (pgreshard.fence_is_up()) EXECUTE FUNCTION pgreshard.fence_d51acc450d6e722d('d51acc450d6e722d');
CREATE TRIGGER pgreshard_update AFTER UPDATE ON public.plans FOR EACH ROW WHEN (true) EXECUTE FUNCTION pgreshard.fence_reference('reference');
CREATE TRIGGER pgreshard_update AFTER UPDATE ON public.roles FOR EACH ROW WHEN (pgreshard.fence(old.account_id, new.account_id)) EXECUTE FUNCTION pgreshard.fence_adopted('b48731e5036d1f07');
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_role_id_fkey FOREIGN KEY (role_id) REFERENCES public.roles(id);
ALTER TABLE ONLY public.memberships
    ADD CONSTRAINT memberships_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id);
ALTER TABLE ONLY public.memberships
    ADD CONSTRAINT memberships_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.permissions
    ADD CONSTRAINT permissions_role_id_fkey FOREIGN KEY (role_id) REFERENCES public.roles(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.roles
    ADD CONSTRAINT roles_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_invited_by_fkey FOREIGN KEY (invited_by) REFERENCES public.users(id);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_plan_id_fkey FOREIGN KEY (plan_id) REFERENCES public.plans(id);
GRANT USAGE ON SCHEMA pgreshard TO PUBLIC;
GRANT CREATE ON SCHEMA public TO reshard;
REVOKE ALL ON FUNCTION pgreshard.begin_write(move_id bigint, epoch bigint, purpose text, tenants text[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION pgreshard.fence_adopted() FROM PUBLIC;
REVOKE ALL ON FUNCTION pgreshard.fence_d51acc450d6e722d() FROM PUBLIC;
REVOKE ALL ON FUNCTION pgreshard.fence_reference() FROM PUBLIC;
REVOKE ALL ON FUNCTION pgreshard.fence_truncate() FROM PUBLIC;
GRANT SELECT,INSERT,DELETE,TRUNCATE,UPDATE ON TABLE public.accounts TO app;
GRANT USAGE ON SEQUENCE public.accounts_id_seq TO app;
GRANT SELECT,INSERT,DELETE,TRUNCATE,UPDATE ON TABLE public.grants TO app;
GRANT USAGE ON SEQUENCE public.grants_id_seq TO app;
GRANT SELECT,INSERT,DELETE,TRUNCATE,UPDATE ON TABLE public.memberships TO app;
GRANT USAGE ON SEQUENCE public.memberships_id_seq TO app;
GRANT SELECT,INSERT,DELETE,TRUNCATE,UPDATE ON TABLE public.permissions TO app;
GRANT USAGE ON SEQUENCE public.permissions_id_seq TO app;
GRANT SELECT,INSERT,DELETE,TRUNCATE,UPDATE ON TABLE public.plans TO app;
GRANT SELECT,INSERT,DELETE,TRUNCATE,UPDATE ON TABLE public.roles TO app;
GRANT USAGE ON SEQUENCE public.roles_id_seq TO app;
GRANT SELECT,INSERT,DELETE,TRUNCATE,UPDATE ON TABLE public.users TO app;
GRANT USAGE ON SEQUENCE public.users_id_seq TO app;
ALTER DEFAULT PRIVILEGES FOR ROLE reshard IN SCHEMA public GRANT USAGE ON SEQUENCES  TO app;
ALTER DEFAULT PRIVILEGES FOR ROLE reshard IN SCHEMA public GRANT SELECT,INSERT,DELETE,TRUNCATE,UPDATE ON TABLES  TO app;
