-- The oldest transaction, in any database of this server, that took its id before the given one.
SELECT who
FROM (SELECT backend_xid, format('pid %s (%s) in database %I, in a transaction for %s s', pid,
                                 coalesce(nullif(application_name, ''), usename, backend_type), datname,
                                 round(extract(epoch FROM clock_timestamp() - xact_start)))
      FROM pg_stat_activity
      UNION ALL
      SELECT transaction, format('prepared transaction %L in database %I', gid, database)
      FROM pg_prepared_xacts) running(id, who)
WHERE age(id) > age($1::xid)
ORDER BY age(id) DESC LIMIT 1
