-- $1: a set of shared rows. $2: the name of its lock.
-- The copy's origin and position, its lag in milliseconds, and whether a stream is writing it.
SELECT origin, position,
       (extract(epoch FROM CASE WHEN is_streaming THEN lag ELSE lag + age END) * 1000)::bigint, is_streaming
FROM pgreshard.shared_row_copies,
     LATERAL (SELECT clock_timestamp() - stored_at) times(age),
     LATERAL (SELECT age < '4 s' AND EXISTS (
                  SELECT FROM pg_locks
                  WHERE locktype = 'advisory' AND objsubid = 1
                    AND (classid::bigint << 32 | objid::bigint) = hashtextextended($2, 0)
                    AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
     ) locks(is_streaming)
WHERE row_set = $1
