-- $1: a pattern for the names of our publications.
-- Gives each one that publishes the updates of a table whose replica identity is unusable, and one
-- such table. It reads only catalogs: pg_partition_tree() and the like would wait for table locks.
WITH RECURSIVE published(publication, relation) AS (
    SELECT p.pubname, r.prrelid
    FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
    WHERE p.pubname ~ $1 AND (p.pubupdate OR p.pubdelete)
    UNION
    SELECT publication, h.inhrelid
    FROM published
    JOIN pg_class parent ON parent.oid = relation AND parent.relkind = 'p'
    JOIN pg_inherits h ON h.inhparent = relation
)
SELECT publication, min(c.oid::regclass::text)
FROM published
JOIN pg_class c ON c.oid = relation AND c.relkind = 'r' AND c.relpersistence = 'p'
LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indisvalid AND i.indimmediate
    AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END
WHERE c.relreplident <> 'f' AND i.indexrelid IS NULL
   -- From PostgreSQL 18 on, an identity must not contain an unpublished generated column.
   OR current_setting('server_version_num')::integer >= 180000 AND EXISTS (
       SELECT FROM pg_attribute a
       WHERE a.attrelid = c.oid AND a.attgenerated <> '' AND NOT a.attisdropped
         AND (c.relreplident = 'f' OR a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1])))
GROUP BY publication
