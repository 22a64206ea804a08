-- Each row is a command that somebody ran, or a stage that some tenants entered.
CREATE TABLE pgreshard.history (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at        timestamptz NOT NULL DEFAULT now(),
    who       text NOT NULL,
    words     text[] NOT NULL,  -- the command's arguments, or the tenants
    exit_code integer,          -- NULL while the command runs, and if it was killed
    move      bigint,
    stage     text
);

-- A trigger, so that no stage can be entered without its entry.
CREATE FUNCTION pgreshard.record_stages() RETURNS trigger LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO pgreshard.history (who, words, move, stage)
    SELECT coalesce((SELECT lease_holder FROM pgreshard.moves WHERE id = move), session_user),
           array_agg(tenant ORDER BY tenant COLLATE "C"), move, stage
    FROM (SELECT move, tenant, stage FROM new_rows WHERE NOT standby
          EXCEPT SELECT move, tenant, stage FROM old_rows) entered
    GROUP BY move, stage;
    RETURN NULL;
END
$$;
REVOKE ALL ON FUNCTION pgreshard.record_stages() FROM PUBLIC;

CREATE TRIGGER record_stages AFTER UPDATE ON pgreshard.move_tenants
REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION pgreshard.record_stages();
