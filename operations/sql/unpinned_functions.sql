-- The functions that we own, that an index can use, and whose bodies depend on the caller's search
-- path. Languages 12 and 13 are internal and C.
SELECT p.oid::regprocedure
FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
WHERE p.oid >= 16384 AND prokind = 'f' AND prolang NOT IN (12, 13) AND provolatile = 'i'
  AND concat(proconfig) !~ '[{,]"?search_path=' AND nspname !~ '^(pg_|pgreshard$)'
  AND pg_has_role(proowner, 'USAGE')
