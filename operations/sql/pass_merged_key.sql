-- Advances the ascending sequence of column $2 of table $1 past the key $3, if it could draw that
-- key. Drawing blocks nobody, and a restart is for a distance that would take too long.
SELECT CASE WHEN $3::bigint - reached < 1e6 * seqincrement
            THEN pgreshard.top_up_sequence(seqrelid, seqincrement, $3::bigint)
            ELSE pgreshard.restart_sequence(seqrelid, seqincrement, NULL, $3::bigint) END
FROM (SELECT *, pgreshard.sequence_position(seqrelid)::numeric AS reached FROM pg_sequence
      WHERE seqrelid = pg_get_serial_sequence($1, $2)::regclass OFFSET 0) own
WHERE seqincrement > 0 AND reached < $3::bigint AND $3::bigint < seqmax - seqincrement
