-- The guards' locks exclude a cutover until the rows are back.
pgreshard_parts := ARRAY(
    SELECT g.tenant FROM pgreshard.guards g
    WHERE (pgreshard_is_deletion OR {has_changed}) AND g.state IN ('away', 'incoming', 'arriving')
      AND g.tenant IN (SELECT {part} FROM {child} t WHERE {join})
    ORDER BY 1 FOR SHARE OF g);
IF pg_catalog.cardinality(pgreshard_parts) > 0 THEN
    -- Replay would miss a hidden row. Each of pgreshard's transactions first writes this table, and
    -- the lock does not conflict with itself.
    LOCK pgreshard.own_transactions IN SHARE MODE;
    {deletions}
END IF;
