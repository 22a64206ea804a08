-- Gives the names in `sources` their new meaning, after tenants were split or merged.
CREATE FUNCTION pgreshard.align_splits(splits json) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    wanted pgreshard.source_splits[] := ARRAY(SELECT json_populate_recordset(NULL::pgreshard.source_splits, splits));
    ended pgreshard.source_splits[];
    begun pgreshard.source_splits[];
BEGIN
    LOCK pgreshard.source_splits IN EXCLUSIVE MODE;
    ended := ARRAY(SELECT s FROM pgreshard.source_splits s WHERE s <> ALL (wanted));
    begun := ARRAY(SELECT s FROM unnest(wanted) s EXCEPT SELECT s FROM pgreshard.source_splits s);
    IF cardinality(ended || begun) = 0 THEN
        RETURN;
    END IF;
    UPDATE pgreshard.feeds SET move = NULL;

    -- Where its buckets have been is no longer known, so a merged tenant is compared.
    DELETE FROM pgreshard.sources s USING unnest(ended) e WHERE s.tenant = ANY (e.parts[2:]);
    INSERT INTO pgreshard.sources SELECT tenant, NULL, 0 FROM unnest(ended)
    ON CONFLICT (tenant) DO UPDATE SET shard = NULL, handed_by = NULL;
    DELETE FROM pgreshard.source_splits s WHERE s = ANY (ended);

    INSERT INTO pgreshard.sources
    SELECT unnest(b.parts[2:]), s.shard, s.epoch FROM unnest(begun) b JOIN pgreshard.sources s USING (tenant)
    ON CONFLICT (tenant) DO NOTHING;
    INSERT INTO pgreshard.source_splits SELECT * FROM unnest(begun);
END $$;
