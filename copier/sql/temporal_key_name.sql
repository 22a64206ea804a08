-- The name of the immediate WITHOUT OVERLAPS key on the columns $2 of the table $1.
SELECT k.conname
FROM pg_constraint k
WHERE k.conrelid = $1::regclass AND k.contype IN ('p', 'u') AND k.conexclop IS NOT NULL
  AND NOT k.condeferrable
  AND k.conkey <@ ARRAY(SELECT attnum FROM pg_attribute
                        WHERE attrelid = k.conrelid AND attname = ANY ($2::name[]))
ORDER BY cardinality(k.conkey) DESC
