-- Who owns the objects that a dump creates: the schema, its owner, the relation if it is one, and the
-- object's owner unless that is a superuser, whose objects install leaves to our role.
SELECT DISTINCT nspname, pg_get_userbyid(nspowner), relation, CASE WHEN NOT rolsuper THEN rolname END
FROM (SELECT tableoid, oid, relnamespace, relname, relowner FROM pg_class
      WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
      UNION ALL
      SELECT tableoid, oid, pronamespace, NULL, proowner FROM pg_proc
      UNION ALL
      SELECT tableoid, oid, typnamespace, NULL, typowner FROM pg_type WHERE typtype IN ('e', 'd', 'r')
      UNION ALL
      SELECT tableoid, oid, oid, NULL, nspowner FROM pg_namespace WHERE nspname <> 'public'
     ) o(catalog, oid, namespace, relation, owner)
JOIN pg_namespace n ON n.oid = namespace AND nspname !~ '^(pg_|pgreshard$|information_schema$)'
JOIN pg_roles r ON r.oid = owner
WHERE o.oid >= 16384 AND (catalog <> 'pg_namespace'::regclass OR NOT rolsuper)
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND objid = o.oid AND deptype = 'e' OFFSET 0)
