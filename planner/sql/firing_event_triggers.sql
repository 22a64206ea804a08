-- The event triggers that DDL of this session would fire: the name, its ENABLE mode (NULL for the
-- ordinary one), the current role, and the name as SQL.
SELECT evtname, CASE evtenabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END,
       quote_ident(current_user), quote_ident(evtname)
FROM pg_event_trigger
WHERE evtevent <> 'login'
  AND evtenabled IN ('A', CASE current_setting('session_replication_role')
                          WHEN 'replica' THEN 'R' ELSE 'O' END::"char")
ORDER BY 1
