-- $1: the highest value drawn elsewhere, by sequence. $2: whether to advance every sequence, and not
-- only those of reference tables. Only a migration draws from these. It must not draw a key that a
-- copied row has or soon gets, so they are set well past that value.
SELECT setval(s.seqrelid, position + least(1000000, (s.seqmax - position) / 2))
FROM jsonb_each_text($1) highest
JOIN pg_sequence s ON s.seqrelid = to_regclass(highest.key),
CAST(highest.value AS bigint) AS cast_value(position)
WHERE s.seqincrement > 0 AND position BETWEEN greatest(s.seqmin, 0) AND s.seqmax
  AND has_sequence_privilege(s.seqrelid, 'UPDATE')
  AND ($2 OR s.seqincrement = 1 AND EXISTS (
      SELECT FROM pg_depend JOIN pg_trigger ON tgrelid = refobjid AND tgname = 'zz_pgreshard_insert'
      WHERE classid = 'pg_class'::regclass AND objid = s.seqrelid AND deptype IN ('a', 'i')
        AND tgfoid = to_regproc('pgreshard.fence_reference')))
