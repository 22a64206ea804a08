-- Each sequence that install has changed, and that no migration has given another step since: its
-- name, and its original START, INCREMENT, MINVALUE and MAXVALUE as pg_dump writes them.
SELECT (pg_identify_object('pg_class'::regclass, seqrelid, 0)).identity,
       format(E'    START WITH %s\n    INCREMENT BY %s\n    %s\n    %s\n', original_start, original_increment,
              CASE WHEN minimum = CASE WHEN original_increment > 0 THEN 1 ELSE -type_maximum - 1 END
                   THEN 'NO MINVALUE' ELSE 'MINVALUE ' || minimum END,
              CASE WHEN maximum = CASE WHEN original_increment > 0 THEN type_maximum ELSE -1 END
                   THEN 'NO MAXVALUE' ELSE 'MAXVALUE ' || maximum END)
FROM pgreshard.sequence_records r
JOIN pg_sequence ON seqrelid = pgreshard.resolve_sequence(r) AND seqincrement = r.increment,
LATERAL (SELECT (2::numeric ^ (typlen * 8 - 1) - 1)::bigint FROM pg_type WHERE oid = seqtypid) t(type_maximum),
LATERAL (SELECT coalesce(original_minimum, -type_maximum - 1),
                coalesce(original_maximum, type_maximum)) bounds(minimum, maximum)
WHERE strategy IN ('space', 'range')
