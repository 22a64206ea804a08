-- The statements that make the foreign server $1 with the options named $2 and valued $3, or bring
-- ours up to date; and a mapping to the user $4, which never has a password.
WITH server AS (SELECT * FROM pg_foreign_server WHERE srvname = $1::name),
     wanted AS (SELECT * FROM unnest($2::text[], $3::text[]) wanted(option_name, option_value)),
     present AS (SELECT option.* FROM server, pg_options_to_table(srvoptions) option)
SELECT concat(
    (SELECT 'CREATE EXTENSION postgres_fdw SCHEMA pgreshard;'
     WHERE NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'postgres_fdw')),
    (SELECT format('CREATE SERVER %I FOREIGN DATA WRAPPER postgres_fdw;', $1)
     WHERE NOT EXISTS (TABLE server)),
    (SELECT format('ALTER SERVER %I OPTIONS (', $1) || string_agg(CASE
                WHEN wanted.option_value IS NULL THEN format('DROP %I', option_name)
                WHEN present.option_value IS NULL THEN format('ADD %I %L', option_name, wanted.option_value)
                ELSE format('SET %I %L', option_name, wanted.option_value) END, ', ') || ');'
     FROM wanted FULL JOIN present USING (option_name)
     WHERE wanted.option_value IS DISTINCT FROM present.option_value
       AND NOT EXISTS (SELECT FROM server WHERE pg_get_userbyid(srvowner) <> current_user)),
    (SELECT format('CREATE USER MAPPING FOR CURRENT_USER SERVER %I OPTIONS (user %L);', $1,
                   coalesce($4, current_user::text))
     WHERE NOT EXISTS (SELECT FROM pg_user_mappings
                       WHERE srvname = $1::name AND (umuser = 0 OR usename = current_user))))
