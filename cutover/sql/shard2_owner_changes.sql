-- pgreshard.adoptions only has to change. nextval() would also change the application's lastval().
CREATE FUNCTION pgreshard.signal_owner_change() RETURNS bigint LANGUAGE sql
RETURN setval('pgreshard.adoptions', (uuid_hash_extended(gen_random_uuid(), 0) & 4611686018427387903) + 1);

CREATE OR REPLACE FUNCTION pgreshard.fence_adopted() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgreshard.signal_owner_change();
    RETURN NULL;
END $$;
