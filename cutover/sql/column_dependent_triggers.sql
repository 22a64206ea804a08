-- Our triggers whose WHEN clause names a column: the table's OID and name, the trigger's definition
-- up to that clause, its condition, its function, and the columns' numbers by name.
SELECT tgrelid, relation.identity, head, substring(tail FROM '^ WHEN \((.*)\) EXECUTE FUNCTION '),
       p.proname, columns.numbers
FROM pg_trigger t
JOIN pg_proc p ON p.oid = tgfoid AND p.pronamespace = 'pgreshard'::regnamespace,
LATERAL (SELECT jsonb_object_agg(attname, attnum)
         FROM pg_depend JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
         WHERE classid = t.tableoid AND objid = t.oid AND refclassid = 'pg_class'::regclass) columns(numbers),
pg_identify_object('pg_class'::regclass, tgrelid, 0) relation,
pg_get_triggerdef(t.oid) definition,
concat(substring(definition FROM '^CREATE (TRIGGER \w+ [A-Z ]+? ON )'), relation.identity, ' FOR EACH ROW') head,
substr(definition, length('CREATE ' || head) + 1) tail
WHERE tgparentid = 0 AND relation.schema <> 'pgreshard' AND columns.numbers IS NOT NULL
ORDER BY tgrelid, tgname
