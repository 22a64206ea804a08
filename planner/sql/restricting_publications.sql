-- The publications of updates or deletes that have a column list or a row filter for the table $1
-- or one of its partitions: the name, and whether there is a column list.
SELECT quote_ident(pubname), bool_or(prattrs IS NOT NULL)
FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid
WHERE (pubupdate OR pubdelete) AND (prattrs IS NOT NULL OR prqual IS NOT NULL)
  AND coalesce(pg_partition_root(prrelid), prrelid) = $1::oid
GROUP BY pubname
ORDER BY 2 DESC, 1
