-- {{0}}: the schema of pg_stat_statements. Leaves out utility statements, and pgreshard's own.
SELECT min(query), sum(calls), sum(total_exec_time)
FROM {0}.pg_stat_statements
WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND toplevel
  AND query ~* '^(\s|\(|/\*([^*]|\*[^/])*\*/|--[^\n]*\n)*(select|insert|update|delete|merge|with)\M'
  AND query !~ 'pgreshard|FROM ONLY "|TABLESAMPLE|\mpg_(catalog|class|stat_|settings|database)'
GROUP BY queryid
ORDER BY 3 DESC
LIMIT 500
