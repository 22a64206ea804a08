-- Extensions, event triggers, indexes and materialized views. deferred_index has the indexes that a
-- backfill has dropped and will build again.
SELECT 'extension', extname::text, format('the extension %I', extname), format('in schema %I', nspname),
       'database', NULL, NULL,
       format('%sCREATE EXTENSION IF NOT EXISTS %I SCHEMA %I VERSION %L;',
              CASE WHEN nspname !~ '^(pg_|public$)' THEN format('CREATE SCHEMA IF NOT EXISTS %I; ', nspname) END,
              extname, nspname, extversion),
       format('CREATE SCHEMA IF NOT EXISTS %2$I; ALTER EXTENSION %1$I SET SCHEMA %2$I;', extname, nspname),
       format('DROP EXTENSION %I;', extname)
FROM (SELECT * FROM pg_extension ORDER BY oid) e JOIN pg_namespace n ON n.oid = extnamespace
-- `query` needs postgres_fdw on home only.
WHERE extname <> 'postgres_fdw' OR EXISTS (SELECT FROM pg_foreign_server WHERE NOT srvname::text ^@ 'pgreshard_')
UNION ALL
SELECT 'extension-version', extname::text, format('the version of extension %I', extname), extversion,
       'database', NULL, NULL, NULL, format('ALTER EXTENSION %I UPDATE TO %L;', extname, extversion), NULL
FROM pg_extension WHERE extname NOT IN ('plpgsql', 'postgres_fdw')
UNION ALL
SELECT 'event-trigger', evtname::text, format('the event trigger %I', evtname), definition || ', ' || state,
       'SCHEMA ' || quote_ident(nspname), 'superuser', NULL,
       format('%1$sDROP EVENT TRIGGER IF EXISTS %2$I; CREATE EVENT TRIGGER %2$I %3$s; ALTER EVENT TRIGGER %2$I %4$s;',
              CASE WHEN NOT is_dependent THEN rtrim(pg_get_functiondef(evtfoid), E'\n') || '; ' END,
              evtname, definition, state),
       NULL, format('DROP EVENT TRIGGER %I;', evtname)
FROM pg_event_trigger t JOIN user_object f ON f.oid = evtfoid AND acl_type = 'f',
     concat('ON ', evtevent,
            (SELECT ' WHEN TAG IN (' || string_agg(quote_literal(tag), ', ' ORDER BY tag COLLATE "C") || ')'
             FROM unnest(evttags) tag), ' EXECUTE FUNCTION ', evtfoid::regprocedure) definition,
     concat('ENABLE', CASE evtenabled WHEN 'A' THEN ' ALWAYS' WHEN 'R' THEN ' REPLICA' END) state
WHERE evtenabled <> 'D'
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = t.tableoid AND objid = t.oid AND deptype = 'e')
UNION ALL
-- checks/schema_differences.cpp compares the unique indexes of whole tables. A dump and restore
-- regroups an expression's parentheses and moves its casts to text.
SELECT 'index', name,
       format('%s on %s%s', CASE WHEN NOT is_valid THEN 'an invalid index' WHEN is_unique THEN 'a unique index' ELSE 'an index' END,
              r.oid::regclass, rtrim(translate(regexp_replace(body, ' WITH \([^)]*\)|::text(\[\])?|[()]', '', 'g'), E'\n', ' '))),
       NULL, key, key, NULL,
       CASE WHEN is_valid THEN format('CREATE %sINDEX%s %s ON %s%s;', CASE WHEN is_unique THEN 'UNIQUE ' END,
                                      online, quote_ident(short_name), r.oid::regclass, body) END,
       NULL,
       CASE WHEN is_droppable THEN format('DROP INDEX%s %s;', online, name) END
FROM (SELECT indrelid, indexrelid::regclass::text, relname::text, pg_get_indexdef(indexrelid), indisunique,
             indisvalid, CASE relkind WHEN 'i' THEN ' CONCURRENTLY' END,
             NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = indrelid AND conindid = indexrelid)
      FROM pg_index JOIN pg_class c ON c.oid = indexrelid
      WHERE indrelid >= 16384 AND NOT relispartition AND NOT indisexclusion
        -- REINDEX CONCURRENTLY has these while it runs.
        AND (indisvalid OR relname !~ '_cc(new|old)\d*$')
        AND (NOT indisunique OR (SELECT relispartition OR relkind = 'm' FROM pg_class WHERE oid = indrelid))
      UNION ALL
      SELECT to_regclass(table_name), index_name, (parse_ident(index_name))[2],
             split_part(definition, '; COMMENT ON INDEX ', 1), false, true, ' CONCURRENTLY', false
      FROM deferred_index
     ) i(relation_oid, name, short_name, definition, is_unique, is_valid, online, is_droppable)
JOIN user_relation r ON r.oid = relation_oid AND NOT is_dependent,
     substr(definition, strpos(definition, ' USING ')) body
WHERE body IS NOT NULL
UNION ALL
(SELECT 'materialized-view', oid::regclass::text, 'the contents of ' || oid::regclass, NULL, key, key, NULL,
        format('REFRESH MATERIALIZED VIEW %s;', oid::regclass), NULL, NULL
 FROM user_relation JOIN pg_class USING (oid) WHERE relkind = 'm' AND relispopulated ORDER BY oid)
