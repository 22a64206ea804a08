-- A row is committed here whenever an old copy of this shard's tenants is sealed elsewhere. A
-- server that still has the row has every commit that came before it: a failover or an upgrade that
-- lost nothing keeps it, and a restore from an older backup does not.
CREATE TABLE pgreshard.seal_marks (
    epoch     bigint PRIMARY KEY,
    marked_at timestamptz NOT NULL DEFAULT now()
);
