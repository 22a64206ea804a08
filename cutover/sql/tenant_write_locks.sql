-- The granted locks that permit a write to a fenced table or partition of this database.
SELECT virtualtransaction, pid
FROM pg_locks
WHERE locktype = 'relation' AND granted
  AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'SIReadLock')
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND relation IN (SELECT tgrelid FROM pg_trigger WHERE tgname = 'pgreshard_insert')
