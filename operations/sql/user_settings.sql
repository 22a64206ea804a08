-- Statements that give a transaction the settings that the user's own client would have on home.
-- $1: the schemas that the application's functions need, which are searched last.
SELECT string_agg(format('SELECT set_config(%L, %L, true);', name,
                         CASE name WHEN 'search_path' THEN concat_ws(', ', nullif(reset_val, ''), nullif($1, ''))
                                   ELSE reset_val END), '')
FROM pg_settings WHERE name IN ('TimeZone', 'search_path', 'default_text_search_config')
