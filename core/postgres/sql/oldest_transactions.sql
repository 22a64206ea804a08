SELECT coalesce(string_agg(format('%s, open for %s s', who,
                                  round(extract(epoch FROM clock_timestamp() - since))), '; '),
                'none now')
FROM (SELECT format('pid %s (%s)', pid, coalesce(nullif(application_name, ''), usename, backend_type)),
             xact_start
      FROM pg_stat_activity
      WHERE datname = current_database() AND xact_start IS NOT NULL AND pid <> pg_backend_pid()
      UNION ALL
      SELECT format('prepared transaction %L', gid), prepared
      FROM pg_prepared_xacts WHERE database = current_database()
      ORDER BY 2 LIMIT 3) oldest(who, since)
