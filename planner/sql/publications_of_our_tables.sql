-- The publications that include, or will include, the tables of schema pgreshard: the name, whether
-- it is FOR ALL TABLES, and the statements that leave the schema out. A publication is replaced in
-- one transaction, so that a running subscription finds one of that name at every position.
SELECT pubname, puballtables, CASE WHEN puballtables THEN concat(
           format('BEGIN; DROP PUBLICATION %1$I; CREATE PUBLICATION %1$I', pubname),
           (SELECT ' FOR TABLES IN SCHEMA ' || string_agg(quote_ident(nspname), ', ' ORDER BY nspname)
            FROM pg_namespace WHERE nspname !~ '^(pg_|pgreshard$|information_schema$)'),
           format(' WITH (publish = %L, publish_via_partition_root = %s',
                  concat_ws(', ', CASE WHEN pubinsert THEN 'insert' END, CASE WHEN pubupdate THEN 'update' END,
                            CASE WHEN pubdelete THEN 'delete' END, CASE WHEN pubtruncate THEN 'truncate' END),
                  pubviaroot::text),
           CASE WHEN to_jsonb(p) ->> 'pubgencols' = 's' THEN ', publish_generated_columns = stored' END,
           format('); ALTER PUBLICATION %I OWNER TO %s; ', pubname, pubowner::regrole),
           (SELECT format('COMMENT ON PUBLICATION %I IS %L; ', pubname, description)
            FROM pg_description WHERE classoid = p.tableoid AND objoid = p.oid),
           'COMMIT;')
       ELSE format('ALTER PUBLICATION %I DROP TABLES IN SCHEMA pgreshard;', pubname) END
FROM pg_publication p
WHERE puballtables
   OR p.oid IN (SELECT pnpubid FROM pg_publication_namespace WHERE pnnspid = to_regnamespace('pgreshard'))
ORDER BY 1
