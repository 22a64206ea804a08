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
CREATE FUNCTION pgreshard.announce_route() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_notify('pgreshard_routes', json_build_object(
        'tenant', NEW.tenant,
        'read', CASE WHEN NEW.read_until > statement_timestamp() THEN NEW.read_shard ELSE NEW.shard END,
        'write', NEW.shard,
        'epoch', NEW.epoch)::text);
    RETURN NULL;
END $$;
ALTER FUNCTION pgreshard.announce_route() OWNER TO reshard;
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
CREATE FUNCTION pgreshard.begin_attempt(tenants text[], source text) RETURNS TABLE(tenant text, attempt bigint)
    LANGUAGE plpgsql
    AS $$
DECLARE
    fresh bigint := pgreshard.fresh_epoch();
BEGIN
    INSERT INTO pgreshard.unbroken_since VALUES (true, fresh) ON CONFLICT DO NOTHING;
    RETURN QUERY
    UPDATE pgreshard.tenant_routes r SET attempt = fresh
    WHERE r.tenant = ANY (tenants) AND r.shard = source AND r.attempt < fresh
    RETURNING r.tenant, r.attempt;
END $$;
ALTER FUNCTION pgreshard.begin_attempt(tenants text[], source text) OWNER TO reshard;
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
CREATE FUNCTION pgreshard.commit_attempt(tenants text[], mine bigint, destination text) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF cardinality(tenants) <> (SELECT count(*) FROM (
        SELECT FROM pgreshard.tenant_routes WHERE tenant = ANY (tenants) AND attempt = mine
        FOR UPDATE) still_mine)
    THEN
        RETURN false;
    END IF;
    UPDATE pgreshard.tenant_routes
    SET shard = destination, epoch = mine, previous_epoch = epoch, read_shard = NULL, read_until = NULL
    WHERE tenant = ANY (tenants);
    RETURN true;
END $$;
ALTER FUNCTION pgreshard.commit_attempt(tenants text[], mine bigint, destination text) OWNER TO reshard;
CREATE FUNCTION pgreshard.fence(bigint, bigint, OUT adopted boolean) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $_$BEGIN
        IF ($1  OPERATOR(pg_catalog.=) $2 AND NOT ('{[1,2)}'::pg_catalog.int8multirange OPERATOR(pg_catalog.@>) $1)) IS NOT TRUE THEN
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
        IF TG_OP <> 'INSERT' THEN pgreshard_old := ARRAY(SELECT found.pgreshard_tenant::text FROM (SELECT OLD.*) t, LATERAL (SELECT pgreshard_tenant FROM (SELECT above.pgreshard_tenant FROM (SELECT * FROM ONLY "public"."roles" owner_3 WHERE (owner_3."id" = t."role_id") ) owner_3, LATERAL (SELECT owner_3."account_id"::bigint AS pgreshard_tenant WHERE owner_3."account_id"::bigint IS NOT NULL) above) owners WHERE true) found WHERE '16463'::regclass IS NOT NULL); END IF;
        IF TG_OP <> 'DELETE' THEN pgreshard_new := coalesce(nullif(ARRAY(SELECT found.pgreshard_tenant::text FROM (SELECT NEW.*) t, LATERAL (SELECT pgreshard_tenant FROM (SELECT above.pgreshard_tenant FROM (SELECT * FROM ONLY "public"."roles" owner_3 WHERE (owner_3."id" = t."role_id") ) owner_3, LATERAL (SELECT owner_3."account_id"::bigint AS pgreshard_tenant WHERE owner_3."account_id"::bigint IS NOT NULL) above) owners WHERE true) found WHERE '16463'::regclass IS NOT NULL), '{}'), ARRAY(SELECT found.pgreshard_tenant::text FROM (SELECT NEW.*) t, LATERAL (SELECT pgreshard_tenant FROM (SELECT gone.tenant FROM pgreshard.departed_parents gone WHERE gone.parent = coalesce(to_regclass('"public"."roles"')::oid, 16449::oid) AND gone.key = hashtextextended(ROW(t."role_id")::text COLLATE "C", 0)) departed(pgreshard_tenant) WHERE (true
) UNION ALL SELECT NULL WHERE ((false)) IS NOT TRUE) found WHERE '16463'::regclass IS NOT NULL)); END IF;
    EXCEPTION WHEN undefined_table OR undefined_column OR undefined_function THEN
        -- A migration has changed the path. Until the next install, follow what it has renamed.
        BEGIN
            IF TG_OP <> 'INSERT' THEN EXECUTE 'WITH ' || 'pgreshard_table_3 AS NOT MATERIALIZED (' || pgreshard.under_former_names('"public"."roles"', '16449', '{"id": 1, "account_id": 2}', false) || ')' || ', ' || 'pgreshard_table_4 AS NOT MATERIALIZED (' || pgreshard.under_former_names('"public"."permissions"', '16463', '{"id": 1, "role_id": 2}', true) || ')' || ' SELECT ARRAY(SELECT found.pgreshard_tenant::text FROM (TABLE pgreshard_table_4) t, LATERAL (SELECT pgreshard_tenant FROM (SELECT above.pgreshard_tenant FROM (SELECT * FROM pgreshard_table_3 owner_3 WHERE (owner_3."id" = t."role_id") ) owner_3, LATERAL (SELECT owner_3."account_id"::bigint AS pgreshard_tenant WHERE owner_3."account_id"::bigint IS NOT NULL) above) owners WHERE true) found WHERE ''16463''::regclass IS NOT NULL)' INTO pgreshard_old USING OLD; END IF;
            IF TG_OP <> 'DELETE' THEN EXECUTE 'WITH ' || 'pgreshard_table_3 AS NOT MATERIALIZED (' || pgreshard.under_former_names('"public"."roles"', '16449', '{"id": 1, "account_id": 2}', false) || ')' || ', ' || 'pgreshard_table_4 AS NOT MATERIALIZED (' || pgreshard.under_former_names('"public"."permissions"', '16463', '{"id": 1, "role_id": 2}', true) || ')' || ' SELECT coalesce(nullif(ARRAY(SELECT found.pgreshard_tenant::text FROM (TABLE pgreshard_table_4) t, LATERAL (SELECT pgreshard_tenant FROM (SELECT above.pgreshard_tenant FROM (SELECT * FROM pgreshard_table_3 owner_3 WHERE (owner_3."id" = t."role_id") ) owner_3, LATERAL (SELECT owner_3."account_id"::bigint AS pgreshard_tenant WHERE owner_3."account_id"::bigint IS NOT NULL) above) owners WHERE true) found WHERE ''16463''::regclass IS NOT NULL), ''{}''), ARRAY(SELECT found.pgreshard_tenant::text FROM (TABLE pgreshard_table_4) t, LATERAL (SELECT pgreshard_tenant FROM (SELECT gone.tenant FROM pgreshard.departed_parents gone WHERE gone.parent = coalesce(to_regclass(''"public"."roles"'')::oid, 16449::oid) AND gone.key = hashtextextended(ROW(t."role_id")::text COLLATE "C", 0)) departed(pgreshard_tenant) WHERE (true
) UNION ALL SELECT NULL WHERE ((false)) IS NOT TRUE) found WHERE ''16463''::regclass IS NOT NULL))' INTO pgreshard_new USING NEW; END IF;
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
        IF ($1 COLLATE pg_catalog."C" OPERATOR(pg_catalog.=) $2 AND pg_catalog.strpos($1 COLLATE pg_catalog."C", '#') OPERATOR(pg_catalog.>) 0 AND NOT ('{}'::pg_catalog.jsonb OPERATOR(pg_catalog.?) $1)) IS NOT TRUE THEN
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
CREATE SEQUENCE pgreshard.epochs
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER TABLE pgreshard.epochs OWNER TO reshard;
CREATE FUNCTION pgreshard.fresh_epoch() RETURNS bigint
    LANGUAGE sql
    BEGIN ATOMIC
 SELECT pg_current_xact_id() AS pg_current_xact_id;
 SELECT nextval('pgreshard.epochs'::regclass) AS nextval;
END;
ALTER FUNCTION pgreshard.fresh_epoch() OWNER TO reshard;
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
CREATE FUNCTION pgreshard.record_stages() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    INSERT INTO pgreshard.history (who, words, move, stage)
    SELECT coalesce((SELECT lease_holder FROM pgreshard.moves WHERE id = move), session_user),
           array_agg(tenant ORDER BY tenant COLLATE "C"), move, stage
    FROM (SELECT move, tenant, stage FROM new_rows WHERE NOT standby
          EXCEPT SELECT move, tenant, stage FROM old_rows) entered
    GROUP BY move, stage;
    RETURN NULL;
END
$$;
ALTER FUNCTION pgreshard.record_stages() OWNER TO reshard;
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
CREATE FUNCTION pgreshard.route(tenant text, key text DEFAULT NULL::text) RETURNS TABLE(read_shard text, write_shard text, epoch bigint)
    LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 1
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    split pgreshard.splits;
    parts text[] := ARRAY[tenant COLLATE "default"];
BEGIN
    SELECT * INTO split FROM pgreshard.splits s WHERE s.tenant = parts[1];
    IF FOUND AND key IS NULL THEN
        parts := parts || ARRAY(SELECT split.tenant || '#' || generate_series(0, split.buckets - 1));
    ELSIF FOUND THEN
        key := CASE WHEN key = '' THEN key
                    WHEN split.definition ->> 'key_type' = 'bigint' THEN key::bigint::text
                    WHEN split.definition ->> 'key_type' = 'uuid' THEN key::uuid::text ELSE key END;
        parts := ARRAY[split.tenant || '#' || get_byte(sha256(convert_to(key, 'UTF8')), 0) % split.buckets];
    END IF;
    RETURN QUERY
    SELECT r.read_shard, r.write_shard, max(r.epoch) FROM pgreshard.routes r WHERE r.tenant = ANY (parts)
    GROUP BY 1, 2 ORDER BY bool_or(r.tenant = parts[1]) DESC, 2, 1;
    IF NOT FOUND AND tenant IS NOT NULL THEN
        RETURN QUERY SELECT f.home, f.home, 0::bigint FROM pgreshard.fleet f;
    END IF;
END $$;
ALTER FUNCTION pgreshard.route(tenant text, key text) OWNER TO reshard;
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
CREATE TABLE pgreshard.fence_debts (
    shard text NOT NULL,
    tenant text NOT NULL
);
ALTER TABLE pgreshard.fence_debts OWNER TO reshard;
CREATE TABLE pgreshard.fenced_splits (
    tenant text NOT NULL,
    definition jsonb NOT NULL
);
ALTER TABLE pgreshard.fenced_splits OWNER TO reshard;
CREATE TABLE pgreshard.fleet (
    only_row boolean DEFAULT true NOT NULL,
    format integer NOT NULL,
    id text DEFAULT "left"((gen_random_uuid())::text, 8) NOT NULL,
    home text NOT NULL,
    stride integer NOT NULL,
    CONSTRAINT fleet_only_row_check CHECK (only_row)
);
ALTER TABLE pgreshard.fleet OWNER TO reshard;
CREATE TABLE pgreshard.history (
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    who text NOT NULL,
    words text[] NOT NULL,
    exit_code integer,
    move bigint,
    stage text
);
ALTER TABLE pgreshard.history OWNER TO reshard;
ALTER TABLE pgreshard.history ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME pgreshard.history_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE pgreshard.mirror (
    only_row boolean DEFAULT true NOT NULL,
    id text NOT NULL,
    address text NOT NULL,
    CONSTRAINT mirror_only_row_check CHECK (only_row)
);
ALTER TABLE pgreshard.mirror OWNER TO reshard;
CREATE TABLE pgreshard.mirror_feeds (
    move bigint NOT NULL,
    shard text NOT NULL,
    is_ending boolean DEFAULT false NOT NULL,
    caught_up_to timestamp with time zone,
    alarm text DEFAULT ''::text NOT NULL
);
ALTER TABLE pgreshard.mirror_feeds OWNER TO reshard;
CREATE TABLE pgreshard.move_tenants (
    move bigint NOT NULL,
    tenant text NOT NULL,
    stage text DEFAULT 'planned'::text NOT NULL,
    complete boolean DEFAULT false NOT NULL,
    goal text NOT NULL,
    standby boolean NOT NULL,
    entered_at timestamp with time zone DEFAULT now() NOT NULL,
    hold_until timestamp with time zone,
    pause_ms double precision,
    alarm text DEFAULT ''::text NOT NULL,
    rollback_asked boolean DEFAULT false NOT NULL
);
ALTER TABLE pgreshard.move_tenants OWNER TO reshard;
CREATE TABLE pgreshard.moves (
    id bigint NOT NULL,
    source text NOT NULL,
    destination text NOT NULL,
    reverses bigint,
    together boolean NOT NULL,
    has_stream boolean DEFAULT false NOT NULL,
    progress jsonb DEFAULT '{}'::jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    lease_epoch bigint,
    lease_holder text,
    lease_expires timestamp with time zone,
    lease_wanted timestamp with time zone,
    wave bigint,
    share text DEFAULT 'nothing'::text NOT NULL,
    CONSTRAINT moves_share_check CHECK ((share = ANY (ARRAY['slot'::text, 'publications'::text, 'nothing'::text])))
);
ALTER TABLE pgreshard.moves OWNER TO reshard;
ALTER TABLE pgreshard.moves ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME pgreshard.moves_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE pgreshard.tenant_routes (
    tenant text NOT NULL,
    shard text NOT NULL,
    epoch bigint DEFAULT 0 NOT NULL,
    attempt bigint DEFAULT 0 NOT NULL,
    read_shard text,
    read_until timestamp with time zone,
    previous_epoch bigint
);
ALTER TABLE pgreshard.tenant_routes OWNER TO reshard;
CREATE VIEW pgreshard.routes AS
 SELECT tenant_routes.tenant,
        CASE
            WHEN (tenant_routes.read_until > statement_timestamp()) THEN tenant_routes.read_shard
            ELSE tenant_routes.shard
        END AS read_shard,
    tenant_routes.shard AS write_shard,
    tenant_routes.epoch,
        CASE
            WHEN (tenant_routes.read_until > statement_timestamp()) THEN tenant_routes.read_until
            ELSE NULL::timestamp with time zone
        END AS read_until
   FROM pgreshard.tenant_routes;
ALTER TABLE pgreshard.routes OWNER TO reshard;
CREATE TABLE pgreshard.seal_marks (
    epoch bigint NOT NULL,
    marked_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE pgreshard.seal_marks OWNER TO reshard;
CREATE TABLE pgreshard.sealings (
    epoch bigint NOT NULL,
    move bigint NOT NULL,
    version integer NOT NULL,
    snapshot text NOT NULL,
    shape text NOT NULL
);
ALTER TABLE pgreshard.sealings OWNER TO reshard;
CREATE TABLE pgreshard.seals (
    move bigint NOT NULL,
    tenant text NOT NULL,
    sealing bigint NOT NULL,
    owner text NOT NULL,
    sums text NOT NULL
);
ALTER TABLE pgreshard.seals OWNER TO reshard;
CREATE TABLE pgreshard.shards (
    name text NOT NULL,
    sequence_offset integer NOT NULL
);
ALTER TABLE pgreshard.shards OWNER TO reshard;
CREATE TABLE pgreshard.splits (
    tenant text NOT NULL,
    buckets integer GENERATED ALWAYS AS (((definition ->> 'buckets'::text))::integer) STORED NOT NULL,
    definition jsonb NOT NULL,
    state text NOT NULL,
    CONSTRAINT splits_state_check CHECK ((state = ANY (ARRAY['splitting'::text, 'split'::text, 'merging'::text])))
);
ALTER TABLE pgreshard.splits OWNER TO reshard;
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
CREATE TABLE pgreshard.throttles (
    move bigint NOT NULL,
    paused boolean,
    max_rate bigint,
    max_replica_lag_ms bigint,
    max_waiting integer
);
ALTER TABLE pgreshard.throttles OWNER TO reshard;
CREATE UNLOGGED TABLE pgreshard.unbroken_since (
    only_row boolean DEFAULT true NOT NULL,
    attempt bigint NOT NULL,
    CONSTRAINT unbroken_since_only_row_check CHECK (only_row)
);
ALTER TABLE pgreshard.unbroken_since OWNER TO reshard;
CREATE TABLE pgreshard.verification_parts (
    subject text NOT NULL,
    part text NOT NULL
);
ALTER TABLE pgreshard.verification_parts OWNER TO reshard;
CREATE TABLE pgreshard.verification_progress (
    move bigint NOT NULL,
    subject text NOT NULL,
    "position" bytea NOT NULL
);
ALTER TABLE pgreshard.verification_progress OWNER TO reshard;
CREATE TABLE pgreshard.verifications (
    id bigint NOT NULL,
    finished_at timestamp with time zone DEFAULT now() NOT NULL,
    seconds double precision NOT NULL,
    tenants text[] NOT NULL,
    result text NOT NULL,
    report json NOT NULL
);
ALTER TABLE pgreshard.verifications OWNER TO reshard;
ALTER TABLE pgreshard.verifications ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME pgreshard.verifications_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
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
\.
COPY pgreshard.copies (move, lease_epoch) FROM stdin;
1	5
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
COPY pgreshard.fence_debts (shard, tenant) FROM stdin;
\.
COPY pgreshard.fenced_splits (tenant, definition) FROM stdin;
\.
COPY pgreshard.fleet (only_row, format, id, home, stride) FROM stdin;
t	2	85f7d665	main	32
\.
COPY pgreshard.guards (tenant, state, owner, route_epoch, epoch, armed_by, has_copy, closed_in) FROM stdin;
1	away	s1	3	3	2	f	774:774:
\.
COPY pgreshard.history (id, at, who, words, exit_code, move, stage) FROM stdin;
1	2027-01-07 16:09:36.028304+00	operator	{install}	0	\N	\N
3	2027-01-07 16:09:36.928593+00	operator	{1}	\N	1	backfill
4	2027-01-07 16:09:37.213419+00	operator	{1}	\N	1	replay
5	2027-01-07 16:09:37.232934+00	operator	{1}	\N	1	verify
6	2027-01-07 16:09:37.319729+00	operator	{1}	\N	1	cutover
7	2027-01-07 16:09:37.455416+00	operator	{1}	\N	1	hold
2	2027-01-07 16:09:36.15293+00	operator	{move,1,--to,s1}	0	\N	\N
9	2027-01-07 16:09:38.007439+00	operator	{1}	\N	1	cleanup
10	2027-01-07 16:09:38.142315+00	operator	{1}	\N	1	done
8	2027-01-07 16:09:37.717093+00	operator	{cleanup,--now}	0	\N	\N
\.
COPY pgreshard.mirror (only_row, id, address) FROM stdin;
\.
COPY pgreshard.mirror_feeds (move, shard, is_ending, caught_up_to, alarm) FROM stdin;
\.
COPY pgreshard.move_tenants (move, tenant, stage, complete, goal, standby, entered_at, hold_until, pause_ms, alarm, rollback_asked) FROM stdin;
1	1	done	t	done	f	2027-01-07 16:09:38.142315+00	2027-01-08 16:09:37.455416+00	12.240122		f
\.
COPY pgreshard.moves (id, source, destination, reverses, together, has_stream, progress, created_at, lease_epoch, lease_holder, lease_expires, lease_wanted, wave, share) FROM stdin;
1	main	s1	\N	f	f	{"waiting": "", "activity": "checking the old copy", "retained_wal": 0, "bytes_per_second": 0.0}	2027-01-07 16:09:36.49944+00	\N	\N	\N	\N	\N	nothing
\.
COPY pgreshard.seal_marks (epoch, marked_at) FROM stdin;
\.
COPY pgreshard.sealings (epoch, move, version, snapshot, shape) FROM stdin;
\.
COPY pgreshard.seals (move, tenant, sealing, owner, sums) FROM stdin;
\.
COPY pgreshard.shards (name, sequence_offset) FROM stdin;
main	0
s1	1
\.
COPY pgreshard.splits (tenant, definition, state) FROM stdin;
\.
COPY pgreshard.stale_keys (move, table_name, key) FROM stdin;
\.
COPY pgreshard.tenant_routes (tenant, shard, epoch, attempt, read_shard, read_until, previous_epoch) FROM stdin;
2	main	0	0	\N	\N	\N
3	main	0	0	\N	\N	\N
1	s1	3	3	\N	\N	0
\.
COPY pgreshard.this_shard (only_row, format, name, home, fleet, tenant_type, seeded) FROM stdin;
t	1	main	main	85f7d665	bigint	f
\.
COPY pgreshard.throttles (move, paused, max_rate, max_replica_lag_ms, max_waiting) FROM stdin;
\.
COPY pgreshard.unbroken_since (only_row, attempt) FROM stdin;
t	3
\.
COPY pgreshard.verification_parts (subject, part) FROM stdin;
\.
COPY pgreshard.verification_progress (move, subject, "position") FROM stdin;
\.
COPY pgreshard.verifications (id, finished_at, seconds, tenants, result, report) FROM stdin;
\.
COPY public.accounts (id, slug) FROM stdin;
2	two
3	three
\.
COPY public.grants (id, account_id, role_id) FROM stdin;
4	2	2
5	2	5
\.
COPY public.memberships (id, account_id, user_id) FROM stdin;
5	2	5
6	2	6
7	2	7
8	2	8
\.
COPY public.permissions (id, role_id, action) FROM stdin;
2	2	read
3	3	read
5	5	read
\.
COPY public.plans (id, name) FROM stdin;
1	free
2	paid
\.
COPY public.roles (id, account_id, name) FROM stdin;
2	\N	viewer
3	\N	guest
5	2	own
\.
COPY public.users (id, email, password, plan_id, invited_by) FROM stdin;
2	user2	initial	1	\N
4	user4	initial	1	\N
5	user5	initial	1	\N
6	user6	initial	1	\N
7	user7	initial	1	\N
8	user8	initial	1	\N
64	duplicate	from home	\N	\N
3	user3	from home	1	\N
\.
SELECT pg_catalog.setval('pgreshard.adoptions', 1, false);
SELECT pg_catalog.setval('pgreshard.epochs', 5, true);
SELECT pg_catalog.setval('pgreshard.history_id_seq', 10, true);
SELECT pg_catalog.setval('pgreshard.moves_id_seq', 1, true);
SELECT pg_catalog.setval('pgreshard.verifications_id_seq', 1, false);
SELECT pg_catalog.setval('public.accounts_id_seq', 32, true);
SELECT pg_catalog.setval('public.grants_id_seq', 32, true);
SELECT pg_catalog.setval('public.memberships_id_seq', 32, true);
SELECT pg_catalog.setval('public.permissions_id_seq', 32, true);
SELECT pg_catalog.setval('public.roles_id_seq', 32, true);
SELECT pg_catalog.setval('public.users_id_seq', 64, true);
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
ALTER TABLE ONLY pgreshard.fence_debts
    ADD CONSTRAINT fence_debts_pkey PRIMARY KEY (shard, tenant);
ALTER TABLE ONLY pgreshard.fenced_splits
    ADD CONSTRAINT fenced_splits_pkey PRIMARY KEY (tenant);
ALTER TABLE ONLY pgreshard.fleet
    ADD CONSTRAINT fleet_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY pgreshard.guards
    ADD CONSTRAINT guards_pkey PRIMARY KEY (tenant);
ALTER TABLE ONLY pgreshard.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (id);
ALTER TABLE ONLY pgreshard.mirror_feeds
    ADD CONSTRAINT mirror_feeds_pkey PRIMARY KEY (move);
ALTER TABLE ONLY pgreshard.mirror_feeds
    ADD CONSTRAINT mirror_feeds_shard_key UNIQUE (shard);
ALTER TABLE ONLY pgreshard.mirror
    ADD CONSTRAINT mirror_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY pgreshard.move_tenants
    ADD CONSTRAINT move_tenants_pkey PRIMARY KEY (move, tenant);
ALTER TABLE ONLY pgreshard.moves
    ADD CONSTRAINT moves_pkey PRIMARY KEY (id);
ALTER TABLE ONLY pgreshard.seal_marks
    ADD CONSTRAINT seal_marks_pkey PRIMARY KEY (epoch);
ALTER TABLE ONLY pgreshard.sealings
    ADD CONSTRAINT sealings_pkey PRIMARY KEY (epoch);
ALTER TABLE ONLY pgreshard.seals
    ADD CONSTRAINT seals_pkey PRIMARY KEY (move, tenant);
ALTER TABLE ONLY pgreshard.shards
    ADD CONSTRAINT shards_pkey PRIMARY KEY (name);
ALTER TABLE ONLY pgreshard.shards
    ADD CONSTRAINT shards_sequence_offset_key UNIQUE (sequence_offset);
ALTER TABLE ONLY pgreshard.splits
    ADD CONSTRAINT splits_pkey PRIMARY KEY (tenant);
ALTER TABLE ONLY pgreshard.tenant_routes
    ADD CONSTRAINT tenant_routes_pkey PRIMARY KEY (tenant);
ALTER TABLE ONLY pgreshard.this_shard
    ADD CONSTRAINT this_shard_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY pgreshard.throttles
    ADD CONSTRAINT throttles_pkey PRIMARY KEY (move);
ALTER TABLE ONLY pgreshard.unbroken_since
    ADD CONSTRAINT unbroken_since_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY pgreshard.verification_parts
    ADD CONSTRAINT verification_parts_pkey PRIMARY KEY (subject, part);
ALTER TABLE ONLY pgreshard.verification_progress
    ADD CONSTRAINT verification_progress_pkey PRIMARY KEY (move, subject);
ALTER TABLE ONLY pgreshard.verifications
    ADD CONSTRAINT verifications_pkey PRIMARY KEY (id);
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
CREATE INDEX held_tenants ON pgreshard.move_tenants USING btree (move, hold_until) WHERE (stage = 'hold'::text);
CREATE INDEX move_tenants_tenant_idx ON pgreshard.move_tenants USING btree (tenant);
CREATE UNIQUE INDEX one_move_at_a_time ON pgreshard.move_tenants USING btree (tenant) WHERE (stage = ANY (ARRAY['planned'::text, 'backfill'::text, 'replay'::text, 'verify'::text, 'flip'::text, 'cutover'::text]));
CREATE INDEX seals_sealing_idx ON pgreshard.seals USING btree (sealing);
CREATE INDEX stale_keys_move_table_name_idx ON pgreshard.stale_keys USING btree (move, table_name);
CREATE INDEX unfinished_tenants ON pgreshard.move_tenants USING btree (move) WHERE ((stage = ANY (ARRAY['planned'::text, 'backfill'::text, 'replay'::text, 'verify'::text, 'flip'::text, 'cutover'::text, 'cleanup'::text])) OR ((stage = 'hold'::text) AND (NOT complete)));
CREATE TRIGGER announce_change AFTER UPDATE ON pgreshard.tenant_routes FOR EACH ROW WHEN (((((old.shard IS DISTINCT FROM new.shard) OR (old.epoch IS DISTINCT FROM new.epoch)) OR (old.read_shard IS DISTINCT FROM new.read_shard)) OR ((old.read_until <= statement_timestamp()) AND (new.read_until > old.read_until)))) EXECUTE FUNCTION pgreshard.announce_route();
CREATE TRIGGER announce_new AFTER INSERT ON pgreshard.tenant_routes FOR EACH ROW WHEN ((new.epoch > 0)) EXECUTE FUNCTION pgreshard.announce_route();
CREATE TRIGGER record_stages AFTER UPDATE ON pgreshard.move_tenants REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION pgreshard.record_stages();
CREATE TRIGGER pgreshard_delete AFTER DELETE ON public.accounts FOR EACH ROW WHEN (pgreshard.fence(old.id, old.id)) EXECUTE FUNCTION pgreshard.fence_passed('6e4237dc8aba03f9');
CREATE TRIGGER pgreshard_delete AFTER DELETE ON public.grants FOR EACH ROW WHEN (pgreshard.fence(old.account_id, old.account_id)) EXECUTE FUNCTION pgreshard.fence_passed('e76f2a3aecbc52ab');
CREATE TRIGGER pgreshard_delete AFTER DELETE ON public.memberships FOR EACH ROW WHEN (pgreshard.fence(old.account_id, old.account_id)) EXECUTE FUNCTION pgreshard.fence_passed('e76f2a3aecbc52ab');
CREATE TRIGGER pgreshard_delete AFTER DELETE ON public.permissions FOR EACH ROW WHEN (pgreshard.fence_is_up()) EXECUTE FUNCTION pgreshard.fence_d51acc450d6e722d('d51acc450d6e722d');
CREATE TRIGGER pgreshard_delete AFTER DELETE ON public.roles FOR EACH ROW WHEN (pgreshard.fence(old.account_id, old.account_id)) EXECUTE FUNCTION pgreshard.fence_adopted('b48731e5036d1f07');
CREATE TRIGGER pgreshard_insert AFTER INSERT ON public.accounts FOR EACH ROW WHEN (pgreshard.fence(new.id, new.id)) EXECUTE FUNCTION pgreshard.fence_passed('6e4237dc8aba03f9');
CREATE TRIGGER pgreshard_insert AFTER INSERT ON public.grants FOR EACH ROW WHEN (pgreshard.fence(new.account_id, new.account_id)) EXECUTE FUNCTION pgreshard.fence_passed('e76f2a3aecbc52ab');
CREATE TRIGGER pgreshard_insert AFTER INSERT ON public.memberships FOR EACH ROW WHEN (pgreshard.fence(new.account_id, new.account_id)) EXECUTE FUNCTION pgreshard.fence_passed('e76f2a3aecbc52ab');
CREATE TRIGGER pgreshard_insert AFTER INSERT ON public.permissions FOR EACH ROW WHEN (pgreshard.fence_is_up()) EXECUTE FUNCTION pgreshard.fence_d51acc450d6e722d('d51acc450d6e722d');
CREATE TRIGGER pgreshard_insert AFTER INSERT ON public.roles FOR EACH ROW WHEN (pgreshard.fence(new.account_id, new.account_id)) EXECUTE FUNCTION pgreshard.fence_adopted('b48731e5036d1f07');
CREATE TRIGGER pgreshard_truncate BEFORE TRUNCATE ON public.accounts FOR EACH STATEMENT EXECUTE FUNCTION pgreshard.fence_truncate('6e4237dc8aba03f9');
CREATE TRIGGER pgreshard_truncate BEFORE TRUNCATE ON public.grants FOR EACH STATEMENT EXECUTE FUNCTION pgreshard.fence_truncate('e76f2a3aecbc52ab');
CREATE TRIGGER pgreshard_truncate BEFORE TRUNCATE ON public.memberships FOR EACH STATEMENT EXECUTE FUNCTION pgreshard.fence_truncate('e76f2a3aecbc52ab');
CREATE TRIGGER pgreshard_truncate BEFORE TRUNCATE ON public.permissions FOR EACH STATEMENT EXECUTE FUNCTION pgreshard.fence_truncate('d51acc450d6e722d');
CREATE TRIGGER pgreshard_truncate BEFORE TRUNCATE ON public.roles FOR EACH STATEMENT EXECUTE FUNCTION pgreshard.fence_truncate('b48731e5036d1f07');
CREATE TRIGGER pgreshard_update AFTER UPDATE ON public.accounts FOR EACH ROW WHEN (pgreshard.fence(old.id, new.id)) EXECUTE FUNCTION pgreshard.fence_passed('6e4237dc8aba03f9');
CREATE TRIGGER pgreshard_update AFTER UPDATE ON public.grants FOR EACH ROW WHEN (pgreshard.fence(old.account_id, new.account_id)) EXECUTE FUNCTION pgreshard.fence_passed('e76f2a3aecbc52ab');
CREATE TRIGGER pgreshard_update AFTER UPDATE ON public.memberships FOR EACH ROW WHEN (pgreshard.fence(old.account_id, new.account_id)) EXECUTE FUNCTION pgreshard.fence_passed('e76f2a3aecbc52ab');
CREATE TRIGGER pgreshard_update AFTER UPDATE ON public.permissions FOR EACH ROW WHEN (pgreshard.fence_is_up()) EXECUTE FUNCTION pgreshard.fence_d51acc450d6e722d('d51acc450d6e722d');
CREATE TRIGGER pgreshard_update AFTER UPDATE ON public.roles FOR EACH ROW WHEN (pgreshard.fence(old.account_id, new.account_id)) EXECUTE FUNCTION pgreshard.fence_adopted('b48731e5036d1f07');
ALTER TABLE ONLY pgreshard.fence_debts
    ADD CONSTRAINT fence_debts_shard_fkey FOREIGN KEY (shard) REFERENCES pgreshard.shards(name);
ALTER TABLE ONLY pgreshard.mirror_feeds
    ADD CONSTRAINT mirror_feeds_move_fkey FOREIGN KEY (move) REFERENCES pgreshard.moves(id);
ALTER TABLE ONLY pgreshard.mirror_feeds
    ADD CONSTRAINT mirror_feeds_shard_fkey FOREIGN KEY (shard) REFERENCES pgreshard.shards(name);
ALTER TABLE ONLY pgreshard.move_tenants
    ADD CONSTRAINT move_tenants_move_fkey FOREIGN KEY (move) REFERENCES pgreshard.moves(id) ON DELETE CASCADE;
ALTER TABLE ONLY pgreshard.moves
    ADD CONSTRAINT moves_destination_fkey FOREIGN KEY (destination) REFERENCES pgreshard.shards(name);
ALTER TABLE ONLY pgreshard.moves
    ADD CONSTRAINT moves_reverses_fkey FOREIGN KEY (reverses) REFERENCES pgreshard.moves(id);
ALTER TABLE ONLY pgreshard.moves
    ADD CONSTRAINT moves_source_fkey FOREIGN KEY (source) REFERENCES pgreshard.shards(name);
ALTER TABLE ONLY pgreshard.sealings
    ADD CONSTRAINT sealings_move_fkey FOREIGN KEY (move) REFERENCES pgreshard.moves(id) ON DELETE CASCADE;
ALTER TABLE ONLY pgreshard.seals
    ADD CONSTRAINT seals_sealing_fkey FOREIGN KEY (sealing) REFERENCES pgreshard.sealings(epoch) ON DELETE CASCADE;
ALTER TABLE ONLY pgreshard.tenant_routes
    ADD CONSTRAINT tenant_routes_read_shard_fkey FOREIGN KEY (read_shard) REFERENCES pgreshard.shards(name);
ALTER TABLE ONLY pgreshard.tenant_routes
    ADD CONSTRAINT tenant_routes_shard_fkey FOREIGN KEY (shard) REFERENCES pgreshard.shards(name);
ALTER TABLE ONLY pgreshard.verification_progress
    ADD CONSTRAINT verification_progress_move_fkey FOREIGN KEY (move) REFERENCES pgreshard.moves(id) ON DELETE CASCADE;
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
REVOKE ALL ON FUNCTION pgreshard.fresh_epoch() FROM PUBLIC;
REVOKE ALL ON FUNCTION pgreshard.record_stages() FROM PUBLIC;
GRANT SELECT ON TABLE pgreshard.routes TO PUBLIC;
GRANT SELECT ON TABLE pgreshard.splits TO PUBLIC;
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
