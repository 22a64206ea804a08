-- Each bucket of a split tenant has a route of its own, under a name such as 42#7.
CREATE TABLE pgreshard.splits (
    tenant     text PRIMARY KEY,
    buckets    integer NOT NULL GENERATED ALWAYS AS ((definition ->> 'buckets')::integer) STORED,
    definition jsonb NOT NULL,
    -- In the other two states the shards' fences differ, so all parts must stay on one shard.
    state      text NOT NULL CHECK (state IN ('splitting', 'split', 'merging'))
);
GRANT SELECT ON pgreshard.splits TO PUBLIC;

-- With a key, the one route of that key's rows. Without, one row for each of the tenant's shards,
-- and first that of the tables which are not split.
CREATE FUNCTION pgreshard.route(tenant text, key text DEFAULT NULL)
RETURNS TABLE (read_shard text, write_shard text, epoch bigint)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp ROWS 1 AS $$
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
GRANT EXECUTE ON FUNCTION pgreshard.route TO PUBLIC;
