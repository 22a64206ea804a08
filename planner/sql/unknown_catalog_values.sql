-- The allow-list of catalog features. Returns each object of the tables $1, and each relation, that
-- has a value outside it: the object, the catalog column, and the value.
WITH RECURSIVE relation AS MATERIALIZED (
  SELECT * FROM pg_class WHERE coalesce(pg_partition_root(oid), oid) = ANY ($1::oid[])
), attribute AS MATERIALIZED (
  SELECT attrelid, attnum, attname, atttypid, attgenerated, attidentity FROM pg_attribute
  WHERE attrelid IN (SELECT oid FROM relation) AND attnum > 0 AND NOT attisdropped
), used_type(oid) AS (
  SELECT atttypid FROM attribute
  UNION
  SELECT part.oid
  FROM used_type u JOIN pg_type t ON t.oid = u.oid, LATERAL (
    VALUES (t.typbasetype), (t.typelem)
    UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0
    UNION ALL SELECT unnest(ARRAY[rngtypid, rngsubtype]) FROM pg_range
              WHERE t.oid IN (rngtypid, rngmultitypid)) part(oid)
), used_constraint AS MATERIALIZED (
  -- Before PostgreSQL 18, conenforced and conperiod resolve to the defaults.
  SELECT k.*
  FROM (SELECT true AS conenforced, false AS conperiod) defaults, LATERAL (
    SELECT oid, contype, convalidated, conenforced, conperiod, confmatchtype, confupdtype,
           confdeltype
    FROM pg_constraint
    WHERE conrelid IN (SELECT oid FROM relation) OR confrelid IN (SELECT oid FROM relation)
       OR contypid IN (SELECT oid FROM used_type WHERE oid <> 0)) k
), known_columns(catalog, names) AS (
  -- Of PostgreSQL 15 to 18.
  VALUES ('pg_class'::regclass, '{oid,relname,relnamespace,reltype,reloftype,relowner,relam,
      relfilenode,reltablespace,relpages,reltuples,relallvisible,relallfrozen,reltoastrelid,
      relhasindex,relisshared,relpersistence,relkind,relnatts,relchecks,relhasrules,relhastriggers,
      relhassubclass,relrowsecurity,relforcerowsecurity,relispopulated,relreplident,relispartition,
      relrewrite,relfrozenxid,relminmxid,relacl,reloptions,relpartbound}'::name[]),
    ('pg_attribute', '{attrelid,attname,atttypid,attstattarget,attlen,attnum,attndims,attcacheoff,
      atttypmod,attbyval,attalign,attstorage,attcompression,attnotnull,atthasdef,atthasmissing,
      attidentity,attgenerated,attisdropped,attislocal,attinhcount,attcollation,attacl,attoptions,
      attfdwoptions,attmissingval}'),
    ('pg_constraint', '{oid,conname,connamespace,contype,condeferrable,condeferred,conenforced,
      convalidated,conrelid,contypid,conindid,conparentid,confrelid,confupdtype,confdeltype,
      confmatchtype,conislocal,coninhcount,connoinherit,conperiod,conkey,confkey,conpfeqop,
      conppeqop,conffeqop,confdelsetcols,conexclop,conbin}'),
    ('pg_index', '{indexrelid,indrelid,indnatts,indnkeyatts,indisunique,indnullsnotdistinct,
      indisprimary,indisexclusion,indimmediate,indisclustered,indisvalid,indcheckxmin,indisready,
      indislive,indisreplident,indkey,indcollation,indclass,indoption,indexprs,indpred}'),
    ('pg_type', '{oid,typname,typnamespace,typowner,typlen,typbyval,typtype,typcategory,
      typispreferred,typisdefined,typdelim,typrelid,typsubscript,typelem,typarray,typinput,
      typoutput,typreceive,typsend,typmodin,typmodout,typanalyze,typalign,typstorage,typnotnull,
      typbasetype,typtypmod,typndims,typcollation,typdefaultbin,typdefault,typacl}')
), new_column(catalog, name, is_flag) AS MATERIALIZED (
  SELECT catalog, attname::text, atttypid IN ('bool'::regtype, '"char"'::regtype)
  FROM known_columns JOIN pg_attribute ON attrelid = catalog
  WHERE attnum > 0 AND NOT attisdropped AND attname <> ALL (names)
), catalog_row(catalog, class, id, sub_id, is_built_in, fields) AS NOT MATERIALIZED (
  SELECT 'pg_class'::regclass, 'pg_class'::regclass, oid, 0, oid < 16384, to_jsonb(c)
  FROM pg_class c WHERE oid < 16384 OR oid IN (SELECT oid FROM relation)
  UNION ALL
  SELECT 'pg_attribute', 'pg_class', attrelid, attnum, attrelid < 16384, to_jsonb(a)
  FROM pg_attribute a
  WHERE attrelid < 16384 OR (attrelid, attnum) IN (SELECT attrelid, attnum FROM attribute)
  UNION ALL
  SELECT 'pg_constraint', 'pg_constraint', oid, 0, oid < 16384, to_jsonb(k)
  FROM pg_constraint k WHERE oid < 16384 OR oid IN (SELECT oid FROM used_constraint)
  UNION ALL
  SELECT 'pg_index', 'pg_class', indexrelid, 0, indrelid < 16384, to_jsonb(i)
  FROM pg_index i WHERE indrelid < 16384 OR indrelid IN (SELECT oid FROM relation)
  UNION ALL
  SELECT 'pg_type', 'pg_type', oid, 0, oid < 16384, to_jsonb(t)
  FROM pg_type t WHERE oid < 16384 OR oid IN (SELECT oid FROM used_type)
), new_value AS (
  -- A column that a later release adds has an unknown default. The built-in objects show it: a flag
  -- must have a value that one of them has, and any other column must be NULL if all of theirs are.
  SELECT class, id, sub_id, catalog || '.' || name AS field, fields ->> name AS value,
         bool_or(is_built_in) OVER (PARTITION BY catalog, name,
           CASE WHEN is_flag THEN fields ->> name ELSE (fields ->> name IS NULL)::text END) AS is_known
  FROM catalog_row JOIN new_column USING (catalog)
  WHERE EXISTS (SELECT FROM new_column)
), feature(class, id, sub_id, field, value, is_known) AS (
  SELECT 'pg_class'::regclass, c.oid, 0, 'pg_class.relkind', relkind::text, false
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind NOT IN ('r', 'p', 'f', 'm', 'v', 'c', 'S', 'i', 'I', 't')
    AND nspname !~ '^(pg_|information_schema$)'
    AND NOT EXISTS (SELECT FROM pg_depend
                    WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
  UNION ALL
  SELECT 'pg_class', r.oid, 0, f.*
  FROM relation r
  LEFT JOIN pg_am am ON am.oid = relam
  LEFT JOIN pg_partitioned_table ON partrelid = r.oid, LATERAL (VALUES
    ('pg_class.relpersistence', relpersistence::text, relpersistence IN ('p', 'u')),
    ('pg_class.relreplident', relreplident::text, relreplident IN ('d', 'n', 'f', 'i')),
    ('pg_class.relam', amname::text, relkind <> 'r' OR amhandler = 'heap_tableam_handler'::regproc),
    ('pg_partitioned_table.partstrat', partstrat::text, partstrat IN ('r', 'l', 'h'))) f
  UNION ALL
  SELECT 'pg_class', attrelid, attnum, f.*
  FROM attribute, LATERAL (VALUES
    ('pg_attribute.attgenerated', attgenerated::text, attgenerated IN ('', 's', 'v')),
    ('pg_attribute.attidentity', attidentity::text, attidentity IN ('', 'a', 'd'))) f
  UNION ALL
  SELECT 'pg_type', oid, 0, 'pg_type.typtype', typtype::text,
         typtype IN ('b', 'c', 'd', 'e', 'r', 'm')
  FROM pg_type JOIN used_type USING (oid)
  UNION ALL
  SELECT 'pg_constraint', oid, 0, 'pg_constraint.' || f.name, f.value, f.is_known
  FROM used_constraint, LATERAL (VALUES
    ('contype', contype::text, contype IN ('c', 'f', 'n', 'p', 'u', 't', 'x')),
    ('convalidated', 'false', convalidated OR contype IN ('c', 'f', 'n')),
    ('conenforced', 'false', conenforced OR contype IN ('c', 'f')),
    ('conperiod', 'true', NOT conperiod OR contype IN ('p', 'u', 'f')),
    ('confmatchtype', confmatchtype::text, contype <> 'f' OR confmatchtype IN ('s', 'f')),
    ('confupdtype', confupdtype::text, contype <> 'f' OR confupdtype IN ('a', 'r', 'c', 'n', 'd')),
    ('confdeltype', confdeltype::text, contype <> 'f' OR confdeltype IN ('a', 'r', 'c', 'n', 'd'))
  ) f(name, value, is_known)
  UNION ALL
  SELECT * FROM new_value
)
SELECT CASE WHEN class = 'pg_class'::regclass AND sub_id = 0 THEN id::regclass::text
            ELSE pg_describe_object(class, id, sub_id) END,
       field, quote_nullable(value)
FROM feature WHERE NOT is_known
ORDER BY 1, 2
