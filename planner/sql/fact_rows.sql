-- The first 10,000 rows of each compared_table. A ledger's row is identified by the columns that name
-- a migration; any other by all but its timestamps, in which an extension records its last run.
-- An extension's row may hold a credential, so it is printed as a hash.
-- query_to_xml is the one way to run dynamic SQL in a read-only statement; hex needs no XML escapes.
WITH table_column AS (
  SELECT t.oid, attnum, attname,
         attgenerated = '' AND NOT (kind = 'ledger' AND (attidentity <> '' OR atthasdef AND atttypid IN (20, 23))) AS is_inserted,
         CASE kind WHEN 'ledger'
              THEN lower(attname COLLATE "C") IN ('version', 'version_num', 'version_id', 'app', 'name', 'migration', 'migration_name',
                                      'migration_id', 'migrationid', 'script', 'filename', 'hash')
                   OR lower(attname COLLATE "C") = 'id' AND lower(relation COLLATE "C") = 'databasechangelog'
              ELSE atttypid NOT IN ('timestamp'::regtype, 'timestamptz'::regtype) END AS is_compared
  FROM compared_table t JOIN pg_attribute ON attrelid = t.oid AND attnum > 0 AND NOT attisdropped
), column_list AS MATERIALIZED (
  SELECT oid, string_agg(quote_ident(attname), ', ' ORDER BY attnum) FILTER (WHERE is_inserted) AS inserted,
         format('(to_jsonb(t) - %L::text[])', coalesce(array_agg(attname) FILTER (WHERE NOT is_compared), '{}')) AS identity
  FROM table_column GROUP BY oid HAVING bool_or(is_compared)
)
SELECT kind, oid::regclass::text, format('the row %s in %s', coalesce('with hash ' || row_hash, row_identity), oid::regclass), NULL,
       'rows of ' || key, 'rows of ' || key, NULL,
       format('INSERT INTO %1$s (%2$s) OVERRIDING SYSTEM VALUE SELECT %2$s FROM jsonb_populate_record(NULL::%1$s, %3$L);',
              oid::regclass, inserted, whole_row),
       NULL,
       CASE WHEN row_hash IS NULL
            THEN format('DELETE FROM %s t WHERE jsonb_strip_nulls%s = %L;', oid::regclass, identity, row_identity)
            ELSE format('DELETE FROM %s t WHERE encode(sha256(convert_to(jsonb_strip_nulls%s::text, '
                        'getdatabaseencoding())), ''hex'') ^@ %L;', oid::regclass, identity, row_hash) END,
       CASE WHEN row_hash IS NOT NULL THEN format('GRANT INSERT ON %s TO %I;', oid::regclass, current_user) END
FROM compared_table JOIN column_list USING (oid),
     regexp_matches(CASE WHEN is_readable THEN query_to_xml(format(
         'SELECT encode(convert_to(jsonb_strip_nulls%s::text, getdatabaseencoding()), ''hex'') || '':'' || '
         'encode(convert_to(to_jsonb(t)::text, getdatabaseencoding()), ''hex'') AS v '
         'FROM (SELECT * FROM %s %s) t ORDER BY 1 LIMIT 10000', identity, oid::regclass, condition),
         false, true, '')::text END, '<v>[0-9a-f:]*', 'g') found,
     convert_from(decode(split_part(substr(found[1], 4), ':', 1), 'hex'), getdatabaseencoding()) row_identity,
     convert_from(decode(split_part(found[1], ':', 2), 'hex'), getdatabaseencoding()) whole_row,
     LATERAL (SELECT CASE WHEN kind <> 'ledger'
                     THEN left(encode(sha256(convert_to(row_identity, getdatabaseencoding())), 'hex'), 16) END) hashed(row_hash)
UNION ALL
SELECT 'unreadable', kind || '.' || oid::regclass, 'the rows of ' || oid::regclass, NULL, key, NULL, NULL,
       concat(format('GRANT USAGE ON SCHEMA %1$s TO %3$I; GRANT SELECT ON %2$s TO %3$I;',
                     namespace::regnamespace, oid::regclass, current_user),
              CASE WHEN row_security_active(oid) THEN format(' ALTER ROLE %I BYPASSRLS;', current_user) END),
       NULL, NULL, NULL
FROM compared_table WHERE NOT is_readable
