-- The triggers and rules on the tables $1 that session_replication_role = replica does not silence.
SELECT DISTINCT n.nspname, root.relname, firing.kind, firing.name,
       CASE firing.enabled WHEN 'A' THEN 'ALWAYS' ELSE 'REPLICA' END
FROM (SELECT tgrelid, 'TRIGGER', tgname, tgenabled FROM pg_trigger WHERE tgname !~ '^(zz_)?pgreshard'
      UNION ALL
      SELECT ev_class, 'RULE', rulename, ev_enabled FROM pg_rewrite
     ) firing(relation, kind, name, enabled)
JOIN pg_class root ON root.oid = coalesce(pg_partition_root(firing.relation), firing.relation)
JOIN pg_namespace n ON n.oid = root.relnamespace
WHERE firing.enabled IN ('A', 'R') AND root.oid = ANY ($1::oid[])
ORDER BY 1, 2, 4
