CREATE TABLE pgreshard.tenant_routes (
    tenant     text PRIMARY KEY,
    shard      text NOT NULL REFERENCES pgreshard.shards,
    -- Of the handoff that brought the tenant to this shard.
    epoch      bigint NOT NULL DEFAULT 0,
    -- Only the attempt with this epoch may change the route. Raising it voids all earlier ones.
    attempt    bigint NOT NULL DEFAULT 0,
    -- A lease on the reads, which lapses unless replay renews it.
    read_shard text REFERENCES pgreshard.shards,
    read_until timestamptz,
    -- Of the route before this one; NULL unless that passed on every row as it was.
    previous_epoch bigint
);

-- Tenants that were taken from a shard that could not be reached, and whose guards there are open.
CREATE TABLE pgreshard.fence_debts (
    shard  text REFERENCES pgreshard.shards,
    tenant text,
    PRIMARY KEY (shard, tenant)
);

CREATE VIEW pgreshard.routes AS
SELECT tenant,
       CASE WHEN read_until > statement_timestamp() THEN read_shard ELSE shard END AS read_shard,
       shard AS write_shard,
       epoch,
       CASE WHEN read_until > statement_timestamp() THEN read_until END AS read_until
FROM pgreshard.tenant_routes;
GRANT SELECT ON pgreshard.routes TO PUBLIC;

CREATE FUNCTION pgreshard.announce_route() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('pgreshard_routes', json_build_object(
        'tenant', NEW.tenant,
        'read', CASE WHEN NEW.read_until > statement_timestamp() THEN NEW.read_shard ELSE NEW.shard END,
        'write', NEW.shard,
        'epoch', NEW.epoch)::text);
    RETURN NULL;
END $$;

-- A tenant at epoch 0 is on home, where an unknown one is too.
CREATE TRIGGER announce_new AFTER INSERT ON pgreshard.tenant_routes
FOR EACH ROW WHEN (NEW.epoch > 0) EXECUTE FUNCTION pgreshard.announce_route();

CREATE TRIGGER announce_change AFTER UPDATE ON pgreshard.tenant_routes
FOR EACH ROW WHEN ((OLD.shard, OLD.epoch, OLD.read_shard) IS DISTINCT FROM (NEW.shard, NEW.epoch, NEW.read_shard)
                   OR OLD.read_until <= statement_timestamp() AND NEW.read_until > OLD.read_until)
EXECUTE FUNCTION pgreshard.announce_route();

-- The first attempt since this server last crashed or took over from another: being unlogged, the
-- row outlives neither. No commit of this or a later attempt can have been taken back.
CREATE UNLOGGED TABLE pgreshard.unbroken_since (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    attempt  bigint NOT NULL
);

-- Voids every earlier attempt for those of the tenants that are on `source`, and returns them.
CREATE FUNCTION pgreshard.begin_attempt(tenants text[], source text)
RETURNS TABLE (tenant text, attempt bigint) LANGUAGE plpgsql AS $$
DECLARE
    fresh bigint := pgreshard.fresh_epoch();
BEGIN
    INSERT INTO pgreshard.unbroken_since VALUES (true, fresh) ON CONFLICT DO NOTHING;
    RETURN QUERY
    UPDATE pgreshard.tenant_routes r SET attempt = fresh
    WHERE r.tenant = ANY (tenants) AND r.shard = source AND r.attempt < fresh
    RETURNING r.tenant, r.attempt;
END $$;

-- The one deciding write of a handoff: for all of the tenants, or for none.
CREATE FUNCTION pgreshard.commit_attempt(tenants text[], mine bigint, destination text)
RETURNS boolean LANGUAGE plpgsql AS $$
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
