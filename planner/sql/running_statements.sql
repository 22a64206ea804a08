-- How many milliseconds each of the application's statements has been running.
SELECT extract(epoch FROM clock_timestamp() - query_start) * 1000
FROM pg_stat_activity
WHERE datname = current_database() AND backend_type = 'client backend' AND state = 'active'
  AND application_name NOT LIKE 'pgreshard%'
