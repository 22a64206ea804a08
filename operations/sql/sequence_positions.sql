-- The last value drawn from each sequence that this role can read, by its qualified name.
SELECT (pg_identify_object('pg_class'::regclass, seqrelid, 0)).identity,
       coalesce(pg_sequence_last_value(seqrelid), seqstart)
FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid
WHERE c.relpersistence = 'p' AND has_schema_privilege(c.relnamespace, 'USAGE')
  AND has_table_privilege(seqrelid, 'SELECT')
