-- Everything in the database that uses a sequence. For each use: the sequence; the kind; the table
-- (a partition stands for its root) and the column that it fills, if any; a description; whether
-- the code takes a remainder; and whether it calls setval. The kinds are:
--   direct     an identity column, or a default that is exactly nextval
--   owner      OWNED BY a column that has no default
--   injective  a default that only adds constants to nextval
--   computed   any other default, or OWNED BY a column whose default does not name the sequence
--   reader     a function, a trigger's argument, a view, a rule, a constraint or a policy
--   dynamic    a function that passes nextval a computed name, so the sequence is NULL
WITH defaults(catalog, id, relation, attnum, body) AS MATERIALIZED (
    SELECT 'pg_attrdef'::regclass, d.oid, adrelid, adnum, pg_get_expr(adbin, 0)
    FROM pg_attrdef d JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
    WHERE attrelid >= 16384 AND attgenerated = ''
    UNION ALL
    SELECT 'pg_type'::regclass, t.oid, attrelid, attnum, pg_get_expr(typdefaultbin, 0)
    FROM pg_type t JOIN pg_attribute ON atttypid = t.oid JOIN pg_class c ON c.oid = attrelid
    WHERE attrelid >= 16384 AND typdefaultbin IS NOT NULL AND NOT atthasdef AND attnum > 0 AND relkind IN ('r', 'p')
), sources(catalog, id, relation, attnum, body) AS MATERIALIZED (
    SELECT * FROM defaults
    UNION ALL
    SELECT 'pg_proc'::regclass, p.oid, NULL, NULL, concat(prosrc, pg_get_function_sqlbody(p.oid))
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE p.oid >= 16384 AND nspname !~ '^(pg_|pgreshard$|information_schema$)'
      AND NOT EXISTS (SELECT FROM pg_depend
                      WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e')
    UNION ALL
    SELECT 'pg_trigger'::regclass, oid, NULL, NULL,
           '''' || replace(encode(tgargs, 'escape'), '\000', ''' ''')
    FROM pg_trigger WHERE tgnargs > 0 AND tgparentid = 0 AND tgname !~ '^(zz_)?pgreshard_'
), owners(sequence, relation, attnum, is_identity) AS MATERIALIZED (
    SELECT objid, refobjid, refobjsubid, deptype = 'i'
    FROM pg_depend JOIN pg_sequence ON seqrelid = objid
    WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass
      AND deptype IN ('a', 'i') AND refobjsubid > 0
), names(catalog, id, parts, column_name) AS MATERIALIZED (
    -- PostgreSQL records no dependency for a name in a function's text, or in a text constant.
    SELECT catalog, id, parse_ident(coalesce(found[1], found[2], found[3])), found[4]
    FROM sources,
         replace('(?:ID\.)?ID', 'ID', '(?:"(?:[^"]|"")+"|(?:[a-z_]|[^\x01-\x7f])(?:[a-z0-9_$]|[^\x01-\x7f])*)') name,
         regexp_matches(body, format('''(%1$s)(?='')|\mfrom\s+(%1$s)|_serial_sequence\s*\(\s*''(%1$s)''[^,)]*,\s*''([^'']+)', name), 'gi') found
), mentions(sequence, catalog, id) AS MATERIALIZED (
    SELECT refobjid, classid::regclass, objid FROM pg_depend JOIN pg_sequence ON seqrelid = refobjid
    WHERE refclassid = 'pg_class'::regclass
      AND classid = ANY ('{pg_attrdef,pg_type,pg_proc,pg_trigger,pg_rewrite,pg_constraint,pg_policy}'::regclass[])
      AND deptype = 'n'
    UNION
    SELECT coalesce(o.sequence, c.oid), catalog, id
    FROM names
    JOIN pg_class c ON relname = parts[cardinality(parts)]::name
    JOIN pg_namespace n ON n.oid = relnamespace AND (cardinality(parts) = 1 OR nspname = parts[1]::name)
    LEFT JOIN pg_attribute a ON (attrelid, attname) = (c.oid, column_name::name)
    LEFT JOIN owners o ON (o.relation, o.attnum) = (c.oid, a.attnum)
    WHERE relkind = 'S' OR o.sequence IS NOT NULL
    UNION
    SELECT NULL, catalog, id FROM sources
    WHERE catalog = 'pg_proc'::regclass
      AND regexp_replace(body, 'nextval\s*\(+\s*(pg_get_serial_sequence\s*\(\s*''[^'']+''\s*,\s*)?''+[^'']+''+(::\w+)?\s*\)', '', 'gi')
          ~* '\mnextval\s*\('
), callers(function, relation, attnum) AS MATERIALIZED (
    SELECT refobjid, relation, attnum FROM defaults JOIN pg_depend ON (classid, objid) = (catalog, id)
    WHERE refclassid = 'pg_proc'::regclass
    UNION
    -- Only a BEFORE ... FOR EACH ROW trigger can fill a column of its table.
    SELECT tgfoid, tgrelid, NULL FROM pg_trigger WHERE tgtype & 3 = 3
), uses(sequence, kind, relation, attnum, description, code) AS (
    SELECT m.sequence,
           CASE WHEN m.sequence IS NULL THEN 'dynamic'
                WHEN s.relation IS NULL THEN 'reader'
                WHEN code ~ '^\(?nextval\(( |\( ::text\))::regclass\)(\)::(smallint|integer|bigint))?$' THEN 'direct'
                WHEN regexp_replace(code, 'nextval\( ::regclass\)', '')
                     ~ '^([ ()+0-9]|\|\||::(text|integer|bigint|character varying))*$' THEN 'injective'
                ELSE 'computed' END,
           coalesce(s.relation, c.relation), coalesce(s.attnum, c.attnum),
           CASE WHEN m.sequence IS NULL THEN pg_describe_object(m.catalog, m.id, 0) || ' (if the name that it computes is this one)'
                WHEN s.relation IS NULL THEN regexp_replace(pg_describe_object(m.catalog, m.id, 0), '^rule _RETURN on ', '') END,
           code
    FROM mentions m
    LEFT JOIN sources s USING (catalog, id)
    LEFT JOIN callers c ON m.catalog = 'pg_proc'::regclass AND c.function = m.id AND m.sequence IS NOT NULL,
    -- Without comments, text constants and %TYPE.
    regexp_replace(body, '--[^\n]*|/\*([^*]|\*+[^*/])*\*+/|''([^'']|'''')*''|%(row)?type\M', ' ', 'gi') code
    WHERE m.catalog <> 'pg_type'::regclass OR s.relation IS NOT NULL
    UNION ALL
    SELECT o.sequence, CASE WHEN is_identity THEN 'direct' WHEN d.id IS NULL THEN 'owner' ELSE 'computed' END,
           relation, attnum, NULL, NULL
    FROM owners o LEFT JOIN defaults d USING (relation, attnum)
    WHERE NOT EXISTS (SELECT FROM mentions m WHERE (m.sequence, m.catalog, m.id) = (o.sequence, d.catalog, d.id))
)
SELECT DISTINCT sequence, kind, coalesce(pg_partition_root(relation)::oid, relation), attname,
       coalesce(description, format('the default of %s.%I', coalesce(pg_partition_root(relation), relation::regclass), attname)),
       coalesce(code ~* '%|[^&]&[^&]|\mmod\s*\(', false), coalesce(code ~* '\msetval\s*\(', false)
FROM uses LEFT JOIN pg_attribute a ON attrelid >= 16384 AND (attrelid, a.attnum) = (relation, uses.attnum)
WHERE attname IS NOT NULL OR description IS NOT NULL
ORDER BY 1, 2, 3, 4, 5
