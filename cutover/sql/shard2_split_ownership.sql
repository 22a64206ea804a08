-- For a split tenant this describes its base: the rows that are in no bucket.
CREATE FUNCTION pgreshard.owns_base(tenant text) RETURNS boolean LANGUAGE plpgsql
STABLE STRICT PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (pgreshard.guard_of(tenant COLLATE "default")).state IN ('open', 'armed');
END $$;

-- No answer is right for all rows of a split tenant: a sweep would skip or repeat its buckets.
CREATE OR REPLACE FUNCTION pgreshard.owns(tenant text) RETURNS boolean LANGUAGE plpgsql
STABLE STRICT PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM pgreshard.fenced_splits s WHERE s.tenant = owns.tenant COLLATE "default") THEN
        RAISE 'tenant % is split: call pgreshard.owns(pgreshard.part(tenant, key)) for a row in a bucket, and pgreshard.owns_base(tenant) for any other', tenant
            USING ERRCODE = 'invalid_parameter_value';
    END IF;
    RETURN (pgreshard.guard_of(tenant COLLATE "default")).state IN ('open', 'armed');
END $$;
