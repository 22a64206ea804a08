-- The columns of the table $1, for a foreign table that stands for it.
SELECT string_agg(concat(quote_ident(attname), ' ', format_type(atttypid, atttypmod),
                         ' COLLATE ' || nullif(attcollation, 0)::regcollation),
                  ', ' ORDER BY attnum)
FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped
