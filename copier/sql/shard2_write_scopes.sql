-- Sets of tenants of which this shard owns none. A writer locks one row here instead of a guard for each
-- tenant. Before a guard opens, its trigger deletes the tenant's rows, which waits for those writers.
-- Concurrent writers may insert the same set, so there is no key.
CREATE TABLE pgreshard.write_scopes (
    digest  bytea NOT NULL,
    tenants text[] NOT NULL
) WITH (vacuum_truncate = false);
ALTER TABLE pgreshard.write_scopes REPLICA IDENTITY FULL;

CREATE FUNCTION pgreshard.delete_write_scopes() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM pgreshard.write_scopes WHERE OLD.tenant = ANY (tenants);
    RETURN NULL;
END $$;

CREATE TRIGGER delete_scopes_on_update AFTER UPDATE ON pgreshard.guards FOR EACH ROW
WHEN (OLD.state IN ('incoming', 'arriving', 'away') AND (NEW.state IN ('open', 'armed', 'closed') OR NOT NEW.has_copy))
EXECUTE FUNCTION pgreshard.delete_write_scopes();
CREATE TRIGGER delete_scopes_on_delete AFTER DELETE ON pgreshard.guards FOR EACH ROW
EXECUTE FUNCTION pgreshard.delete_write_scopes();
ALTER TABLE pgreshard.guards ENABLE ALWAYS TRIGGER delete_scopes_on_update, ENABLE ALWAYS TRIGGER delete_scopes_on_delete;

-- Returns false if this shard owns one of the tenants. Otherwise it cannot until the transaction ends.
CREATE FUNCTION pgreshard.lock_write_scope(tenants text[]) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    -- NULL for a set whose guards cost no more to lock than a row of write_scopes.
    scope_digest bytea := CASE WHEN cardinality(tenants) > 16 THEN sha256(array_send(tenants)) END;
BEGIN
    IF scope_digest IS NOT NULL THEN
        PERFORM FROM pgreshard.write_scopes WHERE digest = scope_digest LIMIT 1 FOR SHARE;
        IF FOUND THEN
            RETURN true;
        END IF;
    END IF;
    IF cardinality(tenants) <> (SELECT count(*) FROM (
        SELECT FROM pgreshard.guards g
        WHERE g.tenant = ANY (tenants) AND g.state IN ('incoming', 'arriving', 'away')
        FOR SHARE) others)
    THEN
        RETURN false;
    END IF;
    IF scope_digest IS NOT NULL THEN
        INSERT INTO pgreshard.write_scopes VALUES (scope_digest, tenants);
    END IF;
    RETURN true;
END $$;
