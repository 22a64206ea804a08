-- Whether the row `t` was written by a transaction that the snapshot does not show. A row holds
-- only 32 bits of that id; its age gives the rest.
CASE WHEN age(t.xmin) BETWEEN 0 AND age(pg_snapshot_xmin({0})::xid)
     THEN NOT pg_visible_in_snapshot(
         (pg_snapshot_xmin({0})::text::bigint + age(pg_snapshot_xmin({0})::xid) - age(t.xmin))
             ::text::xid8, {0})
END
