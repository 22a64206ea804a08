-- The functions that a table's index, constraint or generated column runs, directly or through other
-- function bodies, and that name a function which two of the schemas $1 define with the same argument
-- types. Two of the schemas $2 are not ambiguous: a configured search path orders them.
WITH RECURSIVE path_function AS MATERIALIZED (
  SELECT p.oid, proname, proargtypes::text AS arguments, quote_ident(nspname) AS schema_name
  FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
  WHERE p.oid >= 16384 AND quote_ident(nspname) = ANY ($1::text[])
), body AS NOT MATERIALIZED (
  -- Languages 12 and 13 are internal and C. A name after a dot is qualified, and is left out.
  SELECT oid, prolang NOT IN (12, 13) AND concat(proconfig) !~ '[{,]"?search_path=' AS uses_search_path,
         ARRAY(SELECT call[2] FROM regexp_matches(lower(prosrc), '(\.?)\s*"?(\w+)"?\s*\(', 'g') call
               WHERE call[1] = '') AS unqualified_calls,
         ARRAY(SELECT call[1] FROM regexp_matches(lower(prosrc), '(\w+)"?\s*\(', 'g') call) AS calls
  FROM pg_proc WHERE oid >= 16384
), reachable(oid) AS (
  SELECT refobjid FROM pg_depend
  WHERE refclassid = 'pg_proc'::regclass AND refobjid >= 16384
    AND classid IN ('pg_class'::regclass, 'pg_constraint'::regclass, 'pg_attrdef'::regclass)
  UNION
  SELECT callee.oid
  FROM reachable JOIN body USING (oid) JOIN path_function callee ON lower(callee.proname) = ANY (calls)
  WHERE uses_search_path
)
SELECT DISTINCT ON (1) caller.oid::regprocedure::text, quote_ident(one.proname), one.schema_name, other.schema_name
FROM reachable JOIN body caller USING (oid)
JOIN path_function one ON lower(one.proname) = ANY (unqualified_calls)
JOIN path_function other ON (other.proname, other.arguments) = (one.proname, one.arguments)
                        AND other.schema_name > one.schema_name
WHERE uses_search_path AND NOT ARRAY[one.schema_name, other.schema_name] <@ $2::text[]
ORDER BY 1, 2, 3, 4
