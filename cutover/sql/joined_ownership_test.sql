    -- The part of joined_fence.sql that admits a write by the row's old and new owners.
    FOREACH pgreshard_owner IN ARRAY pgreshard_old OPERATOR(pg_catalog.||) pgreshard_new LOOP
        IF pg_catalog.strpos(pgreshard_owner, '#') OPERATOR(pg_catalog.>) 0 THEN
            PERFORM pgreshard.fence_parts(pgreshard_owner, pgreshard_owner);
        ELSE
            PERFORM pgreshard.fence_joined(pgreshard_owner::{tenant_type}, pgreshard_owner::{tenant_type});
        END IF;
    END LOOP;
    -- A new row may be ahead of its parent. One that cannot be has NULL for an owner.
    IF (CASE WHEN NOT pgreshard_has_old THEN pg_catalog.cardinality(pgreshard_new) OPERATOR(pg_catalog.=) 0
             WHEN pgreshard_has_new THEN
                 pgreshard_old OPERATOR(pg_catalog.<>) pg_catalog.array_remove(pgreshard_new, NULL)
             ELSE {deletion_may_move} END) THEN
        PERFORM pgreshard.signal_owner_change();
    END IF;
