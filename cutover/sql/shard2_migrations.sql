-- What lets the command of `pgreshard migrate` write to copies and to reference rows. Its sessions
-- have a random token in the setting pgreshard.migration_token. cutover/fence/migration_grant.hpp
-- is the other side of the three advisory locks.

CREATE TABLE pgreshard.migration_grants (token_hash bytea PRIMARY KEY);

CREATE FUNCTION pgreshard.get_migration_lock_key(name text) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN hashtextextended('pgreshard migration ' || name, 0);

-- Whether this session has a valid token. A token ends with the session that granted it.
CREATE FUNCTION pgreshard.is_migration() RETURNS boolean LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    token text := current_setting('pgreshard.migration_token', true);
BEGIN
    IF (token <> '') IS NOT TRUE THEN
        RETURN false;
    END IF;
    -- This lock comes first, so that a revocation waits for every transaction that has passed.
    RETURN CASE WHEN pg_try_advisory_xact_lock_shared(pgreshard.get_migration_lock_key('writers'))
                THEN EXISTS (SELECT FROM pgreshard.migration_grants WHERE token_hash = sha256(textsend(token)))
                     AND NOT pg_try_advisory_xact_lock_shared(pgreshard.get_migration_lock_key('grantor'))
                ELSE false END;
END $$;

-- The application's tables and partitions before the migration.
CREATE TABLE pgreshard.migration_tables (
    relation    oid PRIMARY KEY,
    root        oid NOT NULL,
    -- NULL if it had no fence, so that no seal covers it.
    fingerprint bigint,
    -- A transaction that wrote to a copy also wrote this table.
    is_written  boolean NOT NULL DEFAULT false,
    -- The rows written according to the statistics, and the row versions of our triggers. They show
    -- a write with the triggers disabled.
    write_count   bigint,
    trigger_xmins text[]
);

-- A WHEN clause does not know its table, so the tables are read from the locks at the commit. Each
-- row is deleted by the transaction that inserts it.
CREATE TABLE pgreshard.migration_transactions (id xid8 PRIMARY KEY);

CREATE FUNCTION pgreshard.record_migration_writes() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE pgreshard.migration_tables SET is_written = true
    WHERE NOT is_written AND relation IN (
        SELECT l.relation FROM pg_locks l
        WHERE pid = pg_backend_pid() AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock'));
    DELETE FROM pgreshard.migration_transactions WHERE id = NEW.id;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER record_migration_writes AFTER INSERT ON pgreshard.migration_transactions
INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION pgreshard.record_migration_writes();

CREATE FUNCTION pgreshard.record_copy_write() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO pgreshard.migration_transactions VALUES (pg_current_xact_id()) ON CONFLICT DO NOTHING;
END $$;

-- Whether this is a migration's write to a copy. A row of a tenant that has no copy here would stay
-- for good. A shard with a bucket has a copy of the split tenant's parent rows.
CREATE FUNCTION pgreshard.admit_migration(tenant text, guard pgreshard.guards) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF guard.state IN ('away', 'incoming', 'arriving') AND pgreshard.is_migration()
       AND (guard.has_copy OR EXISTS (SELECT FROM pgreshard.fenced_splits s WHERE s.tenant = admit_migration.tenant))
    THEN
        PERFORM pgreshard.record_copy_write();
        RETURN true;
    END IF;
    RETURN false;
END $$;

-- The shared rows that the migration has inserted on home. Each other shard gets a copy before its turn.
CREATE TABLE pgreshard.migration_rows (
    id         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    table_name text NOT NULL,
    fields     jsonb NOT NULL
);
CREATE INDEX ON pgreshard.migration_rows USING gin (fields jsonb_path_ops) WITH (fastupdate = off);

CREATE FUNCTION pgreshard.get_root_name(relation regclass) RETURNS text LANGUAGE sql STABLE
RETURN (pg_identify_object('pg_class'::regclass, coalesce(pg_partition_root(relation), relation), 0)).identity;

-- For a migration's write on the origin of shared rows. Each shard repeats that write, and must not
-- receive it first: `migrate` releases this lock once it has stopped their streams.
CREATE FUNCTION pgreshard.record_shared_migration_write(relation regclass, inserted jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = 0 AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(pgreshard.get_migration_lock_key('shared rows'));
    IF NOT pgreshard.is_migration() THEN
        RAISE 'the token in pgreshard.migration_token is not valid: its `pgreshard migrate` has ended'
            USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;
    INSERT INTO pgreshard.migration_rows (table_name, fields)
    SELECT pgreshard.get_root_name(relation), inserted FROM pgreshard.this_shard
    WHERE name = home AND inserted IS NOT NULL;
END $$;

-- Gives a reference row that a migration inserts the key that the same row got on home. That is the
-- row with equal values in a unique index, or else in all columns but the key and the timestamps.
CREATE FUNCTION pgreshard.assign_home_key(relation regclass, inserted anyelement) RETURNS anyelement
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    inserted_fields jsonb := to_jsonb(inserted);
    key_numbers smallint[] := (SELECT indkey[0:indnkeyatts - 1] FROM pg_index WHERE indrelid = relation AND indisprimary);
    pattern jsonb;
    home_fields jsonb;
BEGIN
    FOR pattern IN
        SELECT jsonb_object_agg(attname, inserted_fields -> attname)
        FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])
        WHERE indrelid = relation AND indisunique AND indexprs IS NULL AND indpred IS NULL
        GROUP BY indexrelid HAVING every(inserted_fields -> attname <> 'null')
        UNION ALL
        SELECT coalesce(jsonb_object_agg(attname, inserted_fields -> attname), '{}') FROM pg_attribute
        WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
          AND (attnum <> ALL (key_numbers) OR NOT atthasdef AND attidentity = '')
          AND atttypid NOT IN ('timestamp'::regtype, 'timestamptz'::regtype)
    LOOP
        DELETE FROM pgreshard.migration_rows WHERE id = (
            SELECT id FROM pgreshard.migration_rows
            WHERE fields @> pattern AND table_name = pgreshard.get_root_name(relation) LIMIT 1)
        RETURNING fields INTO home_fields;
        IF FOUND THEN
            RETURN jsonb_populate_record(inserted, (
                SELECT jsonb_object_agg(attname, home_fields -> attname) FROM pg_attribute
                WHERE attrelid = relation AND attnum = ANY (key_numbers)));
        END IF;
    END LOOP;
    RETURN inserted;
END $$;

CREATE OR REPLACE FUNCTION pgreshard.fence_reference() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    home text := (SELECT s.home FROM pgreshard.this_shard s);
BEGIN
    IF NOT pgreshard.is_migration() THEN
        RAISE 'reference table % is written on shard % only', TG_RELID::regclass, home
            USING ERRCODE = 'RS001', HINT = 'Run the transaction on that shard.',
                  DETAIL = json_build_object('tenant', NULL, 'shard', home, 'epoch', 0);
    ELSIF TG_LEVEL = 'STATEMENT' OR TG_WHEN = 'AFTER' THEN
        RETURN NULL;
    ELSIF TG_OP = 'INSERT' THEN
        RETURN pgreshard.assign_home_key(TG_RELID, NEW);
    END IF;
    RETURN CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
END $$;
