-- The last $2 entries that name the tenant $1, or any if it is empty; oldest first.
SELECT coalesce(json_agg(entry ORDER BY id), '[]')
FROM (SELECT id, json_strip_nulls(json_build_object(
                 'at', to_char(at, 'YYYY-MM-DD"T"HH24:MI:SS"Z"'), 'who', who,
                 CASE WHEN move IS NULL THEN 'command' ELSE 'tenants' END, words,
                 'exit_code', exit_code, 'move', move, 'stage', stage)) AS entry
      FROM pgreshard.history
      WHERE $1 = '' OR $1 = ANY (words)
      ORDER BY id DESC LIMIT $2) last
