-- What a shard, or the mirror, stores about its copies of shared rows.

CREATE TABLE pgreshard.shared_row_copies (
    row_set   text PRIMARY KEY,
    origin    text NOT NULL,
    -- The copy has every transaction of the origin that committed before this.
    position  pg_lsn NOT NULL,
    -- A live stream stores these two at least every two seconds.
    lag       interval NOT NULL,
    stored_at timestamptz NOT NULL
) WITH (fillfactor = 10);

-- Rows that differ from the origin's, and are retried.
CREATE TABLE pgreshard.unsynchronized_rows (
    row_set      text NOT NULL,
    table_name   text NOT NULL,
    key          text[] NOT NULL,
    -- True if the row stays because others refer to it; false if this shard rejects the new row.
    is_retained  boolean NOT NULL,
    cause        text NOT NULL,
    is_transient boolean NOT NULL,
    since        timestamptz NOT NULL
);
ALTER TABLE pgreshard.unsynchronized_rows REPLICA IDENTITY FULL;
