-- The columns of the tables $1.
WITH RECURSIVE attribute AS MATERIALIZED (
  SELECT attrelid, attnum, attname, atttypid, atttypmod, attcollation, attnotnull, attgenerated,
         attidentity, atthasdef
  FROM pg_attribute
  WHERE attrelid = ANY ($1::oid[]) AND attnum > 0 AND NOT attisdropped
), under_domains(type, base) AS (
  SELECT DISTINCT atttypid, atttypid FROM attribute
  UNION ALL
  SELECT u.type, t.typbasetype
  FROM under_domains u JOIN pg_type t ON t.oid = u.base AND t.typtype = 'd'
), type AS MATERIALIZED (
  SELECT u.type, format_type(t.oid, -1) AS base,
         CASE WHEN t.typnamespace <> 'pg_catalog'::regnamespace THEN
           (SELECT n.nspname FROM pg_operator o JOIN pg_namespace n ON n.oid = o.oprnamespace
            WHERE o.oprname = '=' AND o.oprleft = t.oid AND o.oprright = t.oid
            ORDER BY o.oid LIMIT 1)
         END AS operator_schema,
         -- An array's binary form names the OID of its elements, so only built-in ones will do.
         -- An enum travels as its label.
         t.typtype = 'e' OR (t.typnamespace = 'pg_catalog'::regnamespace AND ltrim(t.typname, '_')
           = ANY ('{bool,bytea,char,name,int2,int4,int8,oid,float4,float8,numeric,money,text,bpchar,
                   varchar,json,jsonb,uuid,date,time,timetz,timestamp,timestamptz,interval,bit,
                   varbit,inet,cidr,macaddr,macaddr8,point,lseg,line,box,path,polygon,circle,pg_lsn,
                   tsvector,int4range,int8range,numrange,daterange,tsrange,tstzrange,int4multirange,
                   int8multirange,nummultirange,datemultirange,tsmultirange,tstzmultirange}'))
           AS portable
  FROM under_domains u JOIN pg_type t ON t.oid = u.base AND t.typtype <> 'd'
)
SELECT a.attrelid, a.attname, format_type(a.atttypid, a.atttypmod), t.base,
       coalesce(t.operator_schema, 'pg_catalog'),
       CASE a.attcollation WHEN 0 THEN '' WHEN 100 THEN 'default'
                           ELSE a.attcollation::regcollation::text END,
       a.attcollation IN (0, 100)
         OR (SELECT collisdeterministic FROM pg_collation WHERE oid = a.attcollation),
       -- NOT NULL ... NOT VALID sets attnotnull too.
       a.attnotnull AND (a.attrelid, a.attnum) NOT IN (
         SELECT conrelid, conkey[1] FROM pg_constraint
         WHERE contype = 'n' AND NOT convalidated AND conrelid <> 0),
       a.attgenerated <> '', a.attidentity = 'a', t.portable,
       -- Given a table, pg_get_expr takes time quadratic in its columns. A default names none.
       CASE WHEN a.atthasdef THEN (
           SELECT pg_get_expr(adbin, CASE a.attgenerated WHEN '' THEN 0 ELSE adrelid END)
           FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum) END,
       a.attgenerated = 'v', a.attnotnull
FROM attribute a JOIN type t ON t.type = a.atttypid
ORDER BY a.attrelid, a.attnum
