-- Statements that keep the triggers and rules which would fire for our writes from doing so.
SELECT format('ALTER TABLE %s ENABLE TRIGGER %I', tgrelid::regclass, tgname)
FROM pg_trigger WHERE tgenabled IN ('A', 'R')
UNION ALL
SELECT format('ALTER TABLE %s ENABLE RULE %I', ev_class::regclass, rulename)
FROM pg_rewrite WHERE ev_enabled IN ('A', 'R')
