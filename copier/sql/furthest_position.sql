-- How far the copy of move $1 has followed its source, on any lane, and on which timeline.
SELECT timeline,
       greatest(next_lsn, (SELECT max(t.next_lsn) FROM pgreshard.copy_tables t WHERE t.move = $1))
FROM pgreshard.copy_streams
WHERE move = $1
