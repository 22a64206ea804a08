-- What a change-data consumer should pass on from the slot `audit`: every change, except those of
-- a transaction that opens with a logical message from pgreshard, which is a copy or a cleanup.
SELECT data
FROM (SELECT data, place,
             bool_or(data LIKE 'message: transactional: 1 prefix: pgreshard,%')
                 OVER (PARTITION BY xid::text) AS from_pgreshard
      FROM pg_logical_slot_get_changes('audit', NULL, NULL) WITH ORDINALITY change(lsn, xid, data, place)
     ) marked
WHERE NOT from_pgreshard AND data LIKE 'table %' AND data NOT LIKE 'table pgreshard.%'
ORDER BY place
