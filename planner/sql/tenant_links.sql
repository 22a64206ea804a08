-- Counts and samples of rows that tie tenants together, apart for those whose tenants are all in $1.
-- The first placeholder is a query for each row's key and owners; the second is a filter on it.
SELECT inside, total, key, array_to_string(owners, ' and ', '(none)')
FROM (SELECT *, count(*) OVER (PARTITION BY inside) AS total,
             row_number() OVER (PARTITION BY inside ORDER BY key) AS place
      FROM (SELECT *, owners <@ $1::text[] AS inside FROM ({} OFFSET 0) links WHERE {}) links
     ) counted
WHERE place <= 3
