-- The tables whose reference rows the application could write here, and that install has not yet
-- merged into home's. While this has a row, nothing copies reference rows to this shard.
CREATE TABLE pgreshard.unmerged_tables (
    table_name       text PRIMARY KEY,
    -- It had a tenant table's fence, so borrowed_rows lists the rows that came from other shards.
    was_tenant_table boolean NOT NULL,
    -- NULL until its rows have been compared with home's.
    compared_columns text[]
);

-- Each row of those tables that differed from home's. A resolved entry stays, with both versions.
CREATE TABLE pgreshard.reference_conflicts (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    table_name  text NOT NULL,
    -- Each maps a column's name to its value as text. home_row is NULL if home lacks the key.
    shard_row   jsonb NOT NULL,
    home_row    jsonb,
    -- The version that prevails. NULL until the operator decides.
    keep        text CHECK (keep IN ('home', 'shard')),
    -- Why home rejected shard_row in the last install.
    error       text,
    -- The transaction on home that wrote shard_row, recorded before it commits.
    home_xid    xid8,
    is_resolved boolean NOT NULL DEFAULT false
);
