-- Also deletes the records of dropped sequences, whose OIDs can be used again.
WITH deleted AS (
    DELETE FROM pgreshard.sequence_records r
    WHERE pgreshard.resolve_sequence(r) = (SELECT $1::text::regclass)
       OR NOT EXISTS (SELECT FROM pg_sequence WHERE seqrelid = pgreshard.resolve_sequence(r))
)
INSERT INTO pgreshard.sequence_records
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $1::text::regclass, 'pgreshard.sequence_records'::regclass)
