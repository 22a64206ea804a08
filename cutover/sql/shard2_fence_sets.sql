-- The fence holds the listed tenants as constants: on home those that are not open, and elsewhere those
-- that are. A session parses a constant at its first use and after each change, so a long list is
-- divided by hash into 2^fence_depth sets. Each is an immutable function, pgreshard.fenced_tenants_N(),
-- which PL/pgSQL evaluates once, when it plans the branch that calls it. Replacing the function
-- invalidates that plan alone.
ALTER TABLE pgreshard.this_shard ADD fence_depth integer NOT NULL DEFAULT 0;
CREATE INDEX guards_by_hash ON pgreshard.guards (hashtext(tenant));

-- The tenants whose set may be out of date. It has no key, so that a transaction always sees its own rows.
CREATE TABLE pgreshard.fence_changes (tenant text NOT NULL) WITH (vacuum_truncate = false);
ALTER TABLE pgreshard.fence_changes REPLICA IDENTITY FULL;

CREATE FUNCTION pgreshard.record_fence_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO pgreshard.fence_changes VALUES (coalesce(NEW.tenant, OLD.tenant));
    RETURN NULL;
END $$;

CREATE TRIGGER record_new_or_deleted AFTER INSERT OR DELETE ON pgreshard.guards
FOR EACH ROW EXECUTE FUNCTION pgreshard.record_fence_change();
CREATE TRIGGER record_openness AFTER UPDATE OF state ON pgreshard.guards
FOR EACH ROW WHEN ((OLD.state = 'open') <> (NEW.state = 'open')) EXECUTE FUNCTION pgreshard.record_fence_change();
ALTER TABLE pgreshard.guards ENABLE ALWAYS TRIGGER record_new_or_deleted, ENABLE ALWAYS TRIGGER record_openness;

-- The lowest hash in set `set_index` of 2^depth.
CREATE FUNCTION pgreshard.get_first_hash(set_index integer, depth integer) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN (set_index::bigint << (32 - depth)) - 2147483648;

-- Creates or replaces a function that any role may call, unless it already has that body.
CREATE FUNCTION pgreshard.define_function(name text, parameters text, attributes text, body text) RETURNS void
LANGUAGE plpgsql SET check_function_bodies = off AS $$
DECLARE
    old_body CONSTANT text := (
        SELECT prosrc FROM pg_proc
        WHERE oid = to_regprocedure(format('pgreshard.%I(%s)', name, split_part(parameters, ', OUT', 1))));
BEGIN
    IF body IS DISTINCT FROM old_body THEN
        EXECUTE format('CREATE OR REPLACE FUNCTION pgreshard.%1$I(%2$s) %3$s AS %4$L;'
                       'GRANT EXECUTE ON FUNCTION pgreshard.%1$I(%2$s) TO PUBLIC', name, parameters, attributes, body);
    END IF;
    -- Any login that may run a move must be able to replace it.
    IF old_body IS NULL THEN
        EXECUTE format('ALTER FUNCTION pgreshard.%I(%s) OWNER TO %s', name, parameters,
                       (SELECT nspowner::regrole FROM pg_namespace WHERE nspname = 'pgreshard'));
    END IF;
END $$;

-- Rewrites these sets. Returns false, and stops, at one that has too many tenants.
CREATE FUNCTION pgreshard.define_fence_sets(set_indexes integer[], depth integer, at_home boolean) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    max_set_size CONSTANT integer := 2000;  -- about 1 ms of parsing
    set_index integer;
    listed text[];
BEGIN
    FOREACH set_index IN ARRAY set_indexes LOOP
        listed := ARRAY(SELECT tenant FROM pgreshard.guards
                        WHERE (state = 'open') <> at_home
                          AND hashtext(tenant) >= pgreshard.get_first_hash(set_index, depth)
                          AND hashtext(tenant) < pgreshard.get_first_hash(set_index + 1, depth));
        -- Names that were chosen to collide must not divide the list without end.
        IF cardinality(listed) > max_set_size AND depth < 8 THEN
            RETURN false;
        END IF;
        PERFORM pgreshard.define_function(
            'fenced_tenants_' || set_index, '', 'RETURNS jsonb LANGUAGE sql IMMUTABLE',
            format('SELECT %L::pg_catalog.jsonb', coalesce(jsonb_object_agg(tenant, NULL::integer), '{}')))
        FROM unnest(listed) tenant;
    END LOOP;
    RETURN true;
END $$;

-- A binary search for the set of `hash`, among `set_count` sets from `first_set`. `test` is a format
-- string for the condition under which the row passes, with the set as its argument.
CREATE FUNCTION pgreshard.build_fence_search(first_set integer, set_count integer, depth integer, test text)
RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    half integer := set_count / 2;
BEGIN
    IF set_count = 1 THEN
        RETURN format('IF %s THEN RETURN; END IF;', format(test, format('pgreshard.fenced_tenants_%s()', first_set)));
    END IF;
    RETURN format(E'IF hash OPERATOR(pg_catalog.<) (%s) THEN\n%s\nELSE\n%s\nEND IF;',
                  pgreshard.get_first_hash(first_set + half, depth),
                  pgreshard.build_fence_search(first_set, half, depth, test),
                  pgreshard.build_fence_search(first_set + half, half, depth, test));
END $$;

-- A fence function takes a row's owner before and after a write. For an open tenant it runs no query.
-- It raises or lets the row pass, and returns true, which queues a trigger event, only if the owner has
-- changed. It has no SET clause, which would double its cost, so every name in it is qualified.
CREATE FUNCTION pgreshard.define_fence(name text, owner_type text, precondition text, shard pgreshard.this_shard)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    same_owner text := format('$1 %s OPERATOR(pg_catalog.=) $2', CASE owner_type WHEN 'text' THEN 'COLLATE pg_catalog."C"' END);
    test text := format('%s AND %s %s (%%s OPERATOR(pg_catalog.?) $1::pg_catalog.text)',
                        same_owner, precondition, CASE shard.name WHEN shard.home THEN 'NOT' END);
BEGIN
    PERFORM pgreshard.define_function(
        name, format('%1$s, %1$s, OUT adopted boolean', owner_type), 'RETURNS boolean LANGUAGE plpgsql STABLE',
        format($body$%1$s BEGIN
            %2$s
            PERFORM pgreshard.admit($1::pg_catalog.text COLLATE pg_catalog."default");
            IF (%3$s) IS NOT TRUE AND ($1 IS NOT NULL OR $2 IS NOT NULL) THEN
                PERFORM pgreshard.admit($2::pg_catalog.text COLLATE pg_catalog."default");
                adopted := true;
            END IF;
        END$body$,
        CASE WHEN shard.fence_depth > 0 THEN
            'DECLARE hash pg_catalog.int4 := pg_catalog.hashtext($1::pg_catalog.text COLLATE pg_catalog."C");' END,
        pgreshard.build_fence_search(0, 1 << shard.fence_depth, shard.fence_depth, test), same_owner));
END $$;

DROP FUNCTION pgreshard.rebuild_fence;

-- Brings the fence up to date with the guards that have changed, or with `is_complete` with all of them.
CREATE FUNCTION pgreshard.rebuild_fence(is_complete boolean DEFAULT false) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    shard pgreshard.this_shard;
    set_indexes integer[];
BEGIN
    SELECT * INTO shard FROM pgreshard.this_shard FOR UPDATE;
    WITH changed AS (DELETE FROM pgreshard.fence_changes RETURNING tenant)
    SELECT array_agg(DISTINCT (hashtext(tenant) + 2147483648) >> (32 - shard.fence_depth)) INTO set_indexes FROM changed;
    IF is_complete THEN
        set_indexes := ARRAY(SELECT generate_series(0, (1 << shard.fence_depth) - 1));
    ELSIF set_indexes IS NULL THEN
        RETURN;
    END IF;
    IF NOT pgreshard.define_fence_sets(set_indexes, shard.fence_depth, shard.name = shard.home) THEN
        UPDATE pgreshard.this_shard SET fence_depth = fence_depth + 1;
        PERFORM pgreshard.rebuild_fence(true);
        RETURN;
    END IF;
    IF is_complete THEN
        PERFORM pgreshard.define_fence('fence', shard.tenant_type, '', shard);
        -- For the functions of tables that are owned through joins. They have their own search path, and
        -- a function is planned again whenever its caller's search path differs from the last one's.
        PERFORM pgreshard.define_fence('fence_joined', shard.tenant_type, '', shard);
        -- For the buckets of split tenants, by their names.
        PERFORM pgreshard.define_fence(
            'fence_parts', 'text', 'pg_catalog.strpos($1 COLLATE pg_catalog."C", ''#'') OPERATOR(pg_catalog.>) 0 AND', shard);
    END IF;
    PERFORM pgreshard.define_function('fence_is_up', '', 'RETURNS boolean LANGUAGE plpgsql STABLE', format(
        'BEGIN RETURN %s; END',
        (shard.name <> shard.home OR EXISTS (SELECT FROM pgreshard.guards WHERE state <> 'open'))::text));
END $$;
