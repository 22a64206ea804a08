-- Gives the publications that this transaction created to the owner of schema pgreshard, who can
-- then restore a dump that holds them. That role needs CREATE on the database for it.
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('ALTER PUBLICATION %I OWNER TO %s', pubname, nspowner::regrole)
        FROM pg_publication p, pg_namespace n
        WHERE p.xmin = pg_current_xact_id()::xid AND nspname = 'pgreshard' AND nspowner <> pubowner
    LOOP
        BEGIN
            EXECUTE statement;
        EXCEPTION WHEN insufficient_privilege THEN
        END;
    END LOOP;
END $$;
