-- What the triggers of cutover/fence/shared_row_triggers.cpp write, and what a client waits on.

-- The id of the last transaction that wrote a reference row on home, set by setval(): nextval() would
-- change the application's lastval(). A cutover needs the stream unless its value is
-- the one that install recorded when it had synchronized every shard.
CREATE SEQUENCE pgreshard.reference_writes;
ALTER TABLE pgreshard.this_shard ADD synchronized_reference_writes bigint NOT NULL DEFAULT 0;

-- The deletions and key updates of shared rows that foreign keys refer to. The origin logs each in
-- the application's transaction, and every other shard receives it and runs its actions. A
-- comparison could not tell a key update from a deletion, or either from a restored backup.
CREATE TABLE pgreshard.referential_actions (
    id          uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    number      pg_lsn NOT NULL DEFAULT pg_current_wal_insert_lsn(),
    transaction xid8 NOT NULL DEFAULT pg_current_xact_id(),
    stored_at   timestamptz NOT NULL DEFAULT now(),
    row_set     text NOT NULL,
    table_name  text NOT NULL,
    -- The referenced columns as text, by name. A deletion has no new values.
    old_values  jsonb NOT NULL,
    new_values  jsonb,
    -- All columns, not exactly, for a CHECK that ties another column to those.
    new_row     json,
    -- It has not yet run to its end on this shard.
    is_pending  boolean NOT NULL DEFAULT false
);
CREATE INDEX ON pgreshard.referential_actions (transaction, row_set);
CREATE INDEX ON pgreshard.referential_actions (number) WHERE is_pending;

-- Rows of old or partial copies, which are hidden from a foreign key until their transaction commits.
CREATE TABLE pgreshard.hidden_rows (
    relation regclass NOT NULL,
    numbers  smallint[] NOT NULL,  -- of the columns
    fields   text[] NOT NULL
);
ALTER TABLE pgreshard.hidden_rows REPLICA IDENTITY FULL;

-- One row for each time that they were put back. It has the xmin of those rows.
CREATE TABLE pgreshard.row_restorations (
    id        uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    step      integer NOT NULL DEFAULT 0,
    stored_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON pgreshard.row_restorations (step) WHERE step < 2;

CREATE INDEX guards_of_copies ON pgreshard.guards (tenant)
WHERE has_copy AND state IN ('away', 'incoming', 'arriving');

CREATE FUNCTION pgreshard.wait_for_reference(home_lsn pg_lsn, timeout interval) RETURNS boolean
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    started timestamptz := clock_timestamp();
    elapsed interval := '0';
BEGIN
    IF EXISTS (SELECT FROM pgreshard.this_shard WHERE name = home) THEN
        RETURN true;
    END IF;
    WHILE NOT EXISTS (SELECT FROM pgreshard.shared_row_copies
                      WHERE row_set = 'reference' AND position >= home_lsn) LOOP
        IF elapsed >= timeout THEN
            RETURN false;
        END IF;
        IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
            PERFORM pg_sleep_for(least(timeout, '10 ms'));
            RAISE 'this transaction''s snapshot is older than home''s position %', home_lsn
                USING ERRCODE = 'serialization_failure', HINT = 'Try the transaction again.';
        END IF;
        PERFORM pg_sleep_for(least(elapsed / 10 + '1 ms', '50 ms', timeout - elapsed));
        elapsed := clock_timestamp() - started;
    END LOOP;
    RETURN true;
END $$;
