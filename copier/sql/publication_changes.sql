-- $1 and $3: two publications. $2 and $4: the relations that each should have, as they follow FROM.
-- Returns the statement for each relation to add or drop.
WITH expected(publication, relation) AS (
    SELECT $1::name, unnest($2::text[]) UNION ALL SELECT $3::name, unnest($4::text[])
),
actual(publication, oid) AS (
    SELECT pubname, prrelid FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
    WHERE pubname IN ($1, $3)
)
SELECT CASE WHEN relation IS NULL
            THEN format('ALTER PUBLICATION %I DROP TABLE ONLY %s;', publication, oid::regclass)
            -- The lock ends the transactions that could write to it unpublished.
            ELSE format('LOCK TABLE %2$s IN SHARE ROW EXCLUSIVE MODE;'
                        'ALTER PUBLICATION %1$I ADD TABLE %2$s;', publication, relation) END
FROM (SELECT *, regexp_replace(relation, '^ONLY ', '')::regclass::oid AS oid FROM expected) e
FULL JOIN actual a USING (publication, oid)
WHERE e.oid IS NULL OR a.oid IS NULL
ORDER BY relation NULLS FIRST
