-- $1: the OIDs of tables. Makes each stream into this database that copies one compare all of it.
INSERT INTO pgreshard.copy_repairs (move, table_name)
SELECT move, table_name
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pgreshard.copy_tables
  ON table_name = format('"%s"."%s"', replace(nspname, '"', '""'), replace(relname, '"', '""'))
JOIN pgreshard.copy_streams USING (move)
WHERE c.oid = ANY ($1::oid[])
