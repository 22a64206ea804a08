-- The directory's splits, as far as this shard's fences know them.
CREATE TABLE pgreshard.fenced_splits (
    tenant     text PRIMARY KEY,
    definition jsonb NOT NULL
);

-- The name of the guard for a row of a split table: its bucket, or its tenant if that is not split.
CREATE FUNCTION pgreshard.part(tenant text, key text) RETURNS text LANGUAGE plpgsql
STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN coalesce((
        SELECT s.tenant || '#' || get_byte(sha256(convert_to(coalesce(key, ''), 'UTF8')), 0)
                                  % (s.definition ->> 'buckets')::integer
        FROM pgreshard.fenced_splits s WHERE s.tenant = part.tenant COLLATE "default"), tenant);
END $$;
GRANT EXECUTE ON FUNCTION pgreshard.part TO PUBLIC;
