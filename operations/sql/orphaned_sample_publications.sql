-- $1: the prefix of the names of write samples. $2: the class of their advisory locks.
-- The publications whose sample holds no lock, and that this role may drop.
SELECT pubname
FROM pg_publication, substring(pubname FROM '^' || $1 || '([0-9]+)(?:_roots)?$') backend_pid
WHERE backend_pid IS NOT NULL AND pg_has_role(pubowner, 'USAGE')
  AND NOT EXISTS (
      SELECT FROM pg_locks l JOIN pg_database d ON d.oid = l.database
      WHERE locktype = 'advisory' AND datname = current_database()
        AND classid = $2::oid AND objid::text = backend_pid AND objsubid = 2)
ORDER BY 1
