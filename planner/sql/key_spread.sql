-- For pgreshard keys. {{0}}: rows of (value, rows). $1: the number of shards.
WITH counts AS (SELECT value, sum(rows) AS rows FROM ({0}) parts(value, rows) GROUP BY 1),
     valued AS (SELECT * FROM counts WHERE value IS NOT NULL)
SELECT count(*), max(rows) / sum(rows),
       (SELECT sum(rows) FILTER (WHERE value IS NULL) / sum(rows) FROM counts),
       (SELECT sum(rows) FROM valued GROUP BY abs(hashtext(value)::bigint) % $1::integer
        ORDER BY 1 DESC LIMIT 1) / sum(rows)
FROM valued
