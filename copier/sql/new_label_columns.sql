-- $1: keys of the `types` of storage_fingerprint.sql.
-- The columns that can hold one of those enum labels, also in an array, domain, range or composite.
WITH RECURSIVE affected_type(oid) AS (
    SELECT enumtypid FROM pg_enum WHERE 'label ' || oid = ANY ($1::text[])
    UNION
    SELECT coalesce(c.reltype, d.objid)
    FROM affected_type t
    JOIN pg_depend d ON d.refclassid = 'pg_type'::regclass AND d.refobjid = t.oid
    LEFT JOIN pg_class c ON d.classid = 'pg_class'::regclass AND c.oid = d.objid
    WHERE d.classid = 'pg_type'::regclass OR c.reltype <> 0
)
SELECT attrelid, attname FROM pg_attribute
WHERE attnum > 0 AND atttypid IN (SELECT oid FROM affected_type)
