-- The fences of rows that exist on several shards. cutover/fence/fences.cpp creates the triggers.

-- For a table that has both tenants' rows and reference rows.
CREATE FUNCTION pgreshard.refuse_reference_row(relation regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    home text := (SELECT s.home FROM pgreshard.this_shard s);
BEGIN
    IF pgreshard.is_migration() THEN
        RETURN;
    END IF;
    RAISE 'rows of table % that have no tenant are written on shard % only', relation, home
        USING ERRCODE = 'RS001', HINT = 'Run the transaction on that shard.',
              DETAIL = json_build_object('tenant', NULL, 'shard', home, 'epoch', 0);
END $$;

CREATE FUNCTION pgreshard.fence_reference_row() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgreshard.refuse_reference_row(TG_RELID);
    IF TG_LEVEL = 'STATEMENT' THEN
        RETURN NULL;
    ELSIF TG_OP = 'INSERT' THEN
        RETURN pgreshard.assign_home_key(TG_RELID, NEW);
    END IF;
    RETURN CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
END $$;

-- Has a value once a move may have copied a row of a copy_referenced table from or to home. It is a
-- sequence so that a transaction with an older snapshot sees it too.
CREATE SEQUENCE pgreshard.first_move;

-- This runs AFTER the write, so a transaction that passes it has an id, and the creation of the
-- first move's slot waits for it.
CREATE FUNCTION pgreshard.fence_immutable() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_OP = 'UPDATE' THEN
        -- As in the usual INSERT ... ON CONFLICT DO UPDATE that only returns the existing row.
        IF OLD *= NEW THEN
            RETURN NULL;
        END IF;
    END IF;
    IF (pg_sequence_last_value('pgreshard.first_move') IS NOT NULL
        OR (SELECT s.name <> s.home FROM pgreshard.this_shard s)) AND NOT pgreshard.is_migration()
    THEN
        RAISE '% of table % is refused: its rule is copy_referenced, and other shards may have copies of its rows',
              TG_OP, TG_RELID::regclass
            USING ERRCODE = 'RS004',
                  HINT = 'If its rows change, list the table as reference and run pgreshard install.';
    END IF;
    RETURN NULL;
END $$;
