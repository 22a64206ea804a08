SELECT format('DROP FUNCTION %s', p.oid::regprocedure)
FROM pg_proc p
WHERE p.pronamespace = 'pgreshard'::regnamespace AND p.proname ~ '^fence_(hide_)?[0-9a-f]{16}$'
  AND p.oid NOT IN (SELECT tgfoid FROM pg_trigger)
