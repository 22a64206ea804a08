-- A format string. Drops a write sample's publications once its control session releases the advisory
-- lock, or a published table loses its replica identity. It keeps running if its client is killed.
DO $monitor$
DECLARE
    deadline timestamptz := clock_timestamp() + {max_lifetime_ms} * interval '1 ms';
    unidentified text;
BEGIN
    LOOP
        EXECUTE {unidentified_tables} INTO unidentified USING '^{name}$'::text;
        EXIT WHEN unidentified IS NOT NULL OR pg_try_advisory_xact_lock({lock})
            OR clock_timestamp() > deadline;
        PERFORM pg_sleep(0.1);
        COMMIT;  -- releases the snapshot
    END LOOP;
    {drop};
END $monitor$
