-- What decides how this database sorts text. The name of the locale's column differs by version,
-- and en_US.UTF-8 is also spelled en_US.utf8.
SELECT concat_ws(' ', encoding, datlocprovider, lower(replace(datcollate || datctype, '-', '')),
                 to_jsonb(d) ->> 'daticulocale', to_jsonb(d) ->> 'datlocale',
                 to_jsonb(d) ->> 'daticurules')
FROM pg_database d WHERE datname = current_database()
