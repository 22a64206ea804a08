-- Any role can emit a logical message with any prefix, so a message cannot prove who wrote a
-- transaction. A change to this table can: only pgreshard's role may write it, and every stream
-- publishes it. Each row is deleted by the transaction that inserts it.
CREATE TABLE pgreshard.own_transactions () WITH (vacuum_truncate = false);
ALTER TABLE pgreshard.own_transactions REPLICA IDENTITY FULL;

-- Makes replay skip the current transaction. Call it before the first write to a tenant table.
CREATE FUNCTION pgreshard.mark_own_transaction() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    inserted tid;
BEGIN
    INSERT INTO pgreshard.own_transactions DEFAULT VALUES RETURNING ctid INTO inserted;
    DELETE FROM pgreshard.own_transactions WHERE ctid = inserted;
END $$;
REVOKE ALL ON FUNCTION pgreshard.mark_own_transaction FROM PUBLIC;

-- Opens every transaction in which pgreshard writes the application's rows. The locks last until
-- it ends, so neither the lease nor a tenant can pass on in between.
CREATE OR REPLACE FUNCTION pgreshard.begin_write(move_id bigint, epoch bigint, purpose text, tenants text[])
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM FROM pgreshard.copies c WHERE c.move = move_id AND c.lease_epoch = epoch FOR SHARE;
    IF NOT FOUND THEN
        RAISE 'another process has taken over move %', move_id USING ERRCODE = 'RS003';
    END IF;
    IF NOT pgreshard.lock_write_scope(tenants) THEN
        RAISE 'move % may not write here: this shard owns one of its tenants', move_id
            USING ERRCODE = 'RS003';
    END IF;
    -- For other consumers of the WAL.
    PERFORM pg_logical_emit_message(true, 'pgreshard',
                                    json_build_object('move', move_id, 'purpose', purpose)::text);
    PERFORM pgreshard.mark_own_transaction();
END $$;
