-- $1: the tables of a set of shared rows. $2: the stream's publication. $3: its slot.
-- Returns a hash of all that can change those rows, or what refers to them, with nothing in the
-- stream; a hash of the publication; how many of the tables lack their trigger; the flushed LSN;
-- the WAL that the slot retains; and the xmin and xmax of a snapshot.
-- It runs twice a second, so it reads only those tables' entries, and waits for no lock.
WITH RECURSIVE roots(oid) AS (SELECT to_regclass(name)::oid FROM unnest($1::text[]) name),
relations(oid) AS (
    TABLE roots UNION SELECT inhrelid FROM relations JOIN pg_inherits ON inhparent = oid
)
SELECT concat((SELECT sum(hashtext(concat_ws('/', c.oid, c.relfilenode, c.relreplident,
                  (SELECT sum(hashtext(xmin::text)) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
                  (SELECT sum(hashtext(concat(indexrelid, indisreplident, indisvalid)))
                   FROM pg_index WHERE indrelid = c.oid AND indisunique),
                  -- Each foreign key to the table has triggers on it.
                  (SELECT sum(hashtext(concat(oid, tgenabled, tgfoid))) FROM pg_trigger WHERE tgrelid = c.oid))))
               FROM pg_class c WHERE c.oid = ANY (ARRAY(TABLE relations))), '/',
              (SELECT sum(hashtext(concat(oid, enumlabel))) FROM pg_enum)),
       (SELECT concat(oid, '.', xmin, '.', (SELECT sum(hashoid(r.oid)) FROM pg_publication_rel r WHERE r.prpubid = p.oid))
        FROM pg_publication p WHERE pubname = $2),
       (SELECT count(*) FROM roots WHERE NOT EXISTS (
            SELECT FROM pg_trigger WHERE tgrelid = roots.oid AND tgname = 'pgreshard_share_insert')),
       pg_current_wal_flush_lsn(),
       (SELECT (pg_current_wal_lsn() - restart_lsn)::bigint FROM pg_get_replication_slots() WHERE slot_name = $3),
       pg_snapshot_xmin(pg_current_snapshot()), pg_snapshot_xmax(pg_current_snapshot())
