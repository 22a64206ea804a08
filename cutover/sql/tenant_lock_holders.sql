-- The oldest transactions that hold the lock of one of the tenants.
SELECT string_agg(who, '; ')
FROM (SELECT DISTINCT a.xact_start,
             CASE WHEN l.pid IS NULL THEN 'a prepared transaction (see pg_prepared_xacts)'
                  ELSE format('pid %s (%s), in a transaction for %s s', l.pid,
                              coalesce(nullif(a.application_name, ''), a.usename),
                              round(extract(epoch FROM statement_timestamp() - a.xact_start))) END AS who
      FROM pg_locks l LEFT JOIN pg_stat_activity a USING (pid)
      WHERE l.locktype = 'advisory' AND l.granted AND l.objsubid = 1
        AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND (l.classid::bigint << 32 | l.objid::bigint) IN (SELECT pgreshard.lock_key(unnest($1::text[])))
      ORDER BY 1 NULLS FIRST LIMIT 3) oldest
