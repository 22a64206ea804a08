-- The locale, and the settings of the database and of roles.
WITH semantic AS (
  -- These change what a statement means, so the server's own value counts too.
  SELECT lower(name COLLATE "C") AS name, reset_val FROM pg_settings
  WHERE lower(name COLLATE "C") IN ('timezone', 'datestyle', 'intervalstyle', 'search_path', 'bytea_output',
                        'default_text_search_config', 'default_transaction_isolation', 'array_nulls',
                        'standard_conforming_strings', 'transform_null_equals', 'extra_float_digits',
                        'lc_monetary', 'lc_numeric', 'lc_time', 'xmloption', 'xmlbinary')
), stored AS (
  -- `role` is NULL for the database. An entry for this database overrides one for all databases.
  SELECT DISTINCT ON (setrole, 2) rolname::text AS role, lower(split_part(entry, '=', 1) COLLATE "C") AS name,
         substr(entry, strpos(entry, '=') + 1) AS value, setdatabase <> 0 AS is_in_database
  FROM pg_db_role_setting LEFT JOIN pg_roles ON oid = setrole, unnest(setconfig) entry
  WHERE setdatabase IN (0, (SELECT oid FROM this_database))
  ORDER BY setrole, 2, setdatabase DESC
), effective AS (
  SELECT *, false AS is_marker FROM stored
  WHERE name !~ '^(log_|auto_explain\.)'
    AND (role IS DISTINCT FROM current_user OR name IN (SELECT name FROM semantic))
  UNION ALL
  -- A setting of our own role hides the server's value.
  SELECT NULL, name,
         CASE WHEN name NOT IN (SELECT name FROM stored WHERE role = current_user) THEN reset_val END, true, false
  FROM semantic WHERE name NOT IN (SELECT name FROM stored WHERE role IS NULL)
  UNION ALL
  -- reset_val is as old as the session, so it would hide an entry that was removed since.
  SELECT *, true FROM stored WHERE role IS NULL AND name IN (SELECT name FROM semantic)
)
SELECT CASE WHEN role IS NULL THEN 'setting' ELSE 'role-setting' END, concat_ws('.', role, name),
       concat(CASE WHEN is_marker THEN 'a stored value for ' END, 'the setting ', name, ' of role ' || quote_ident(role)),
       CASE WHEN is_marker THEN NULL
            WHEN name = 'timezone' THEN regexp_replace(lower(value COLLATE "C"), '^(etc/)?(utc|gmt)$', 'utc')
            WHEN name = 'datestyle' THEN lower(replace(value COLLATE "C", ' ', ''))
            WHEN is_secret THEN 'sha256:' || left(encode(sha256(textsend(value)), 'hex'), 8)
            ELSE value END,
       'database',
       CASE WHEN is_secret OR context IS DISTINCT FROM 'user' THEN 'superuser'
            WHEN role IS NULL OR role = current_user THEN coalesce('role ' || role, 'database')
            ELSE 'CREATEROLE' END,
       role,
       CASE WHEN value IS NOT NULL THEN format('%s SET %s = %s;', in_database, identifier, CASE
         WHEN name IN ('search_path', 'temp_tablespaces', 'session_preload_libraries', 'local_preload_libraries')
           THEN (SELECT coalesce(string_agg(quote_literal(coalesce(replace(item[1], '""', '"'), lower(item[2] COLLATE "C"))),
                                            ', ' ORDER BY item_index), $$''$$)
                 FROM regexp_matches(value, '"((?:[^"]|"")*)"|([^\s,]+)', 'g') WITH ORDINALITY list(item, item_index))
         ELSE quote_literal(value) END) END,
       NULL,
       CASE WHEN NOT is_marker THEN format('%s RESET %s;',
              CASE WHEN is_in_database THEN in_database ELSE 'ALTER ROLE ' || coalesce(quote_ident(role), 'ALL') END,
              identifier) END,
       CASE WHEN is_secret THEN format('%s SET %s = :secret;', in_database, identifier) END
FROM effective
LEFT JOIN (SELECT lower(name COLLATE "C") AS name, context FROM pg_settings) known USING (name),
LATERAL (SELECT coalesce('ALTER ROLE ' || quote_ident(role) || ' IN', 'ALTER') || ' DATABASE :database',
                CASE WHEN name ~ '^[a-z_]+$' THEN name ELSE quote_ident(name) END,
                -- The application defines its own settings, and any of them may hold a credential.
                strpos(name, '.') > 0) derived(in_database, identifier, is_secret)
UNION ALL
SELECT 'locale', NULL, 'the locale',
       concat_ws(', ', 'encoding ' || pg_encoding_to_char(encoding),
                 -- glibc takes en_US.UTF-8 and en_US.utf8 for the same locale.
                 regexp_replace(format('LC_COLLATE %s, LC_CTYPE %s', datcollate, datctype), 'utf-?8', 'UTF-8', 'gi'),
                 provider || ' ' || provider_locale, 'ICU rules ' || (d ->> 'daticurules')),
       'database', NULL, NULL,
       concat(format('CREATE DATABASE new_shard TEMPLATE template0 ENCODING %L LC_COLLATE %L LC_CTYPE %L LOCALE_PROVIDER %s',
                     pg_encoding_to_char(encoding), datcollate, datctype, provider),
              ' ' || upper(provider COLLATE "C") || '_LOCALE ' || quote_literal(provider_locale),
              ' ICU_RULES ' || quote_literal(d ->> 'daticurules'), ';'),
       NULL, NULL, NULL
FROM this_database, to_jsonb(this_database) d,
     LATERAL (SELECT CASE datlocprovider WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END,
                     coalesce(d ->> 'datlocale', d ->> 'daticulocale')) derived(provider, provider_locale)
