-- The search path of core/postgres/connection/search_path.hpp, for the fence and for postgres_fdw.
CREATE OR REPLACE FUNCTION pgreshard.get_application_search_path() RETURNS text LANGUAGE plpgsql
STABLE SET search_path = pg_catalog, pg_temp SET jit = off SET standard_conforming_strings = on
AS $function$
BEGIN
    RETURN (SELECT concat_ws(', ', 'pg_catalog', string_agg(name, ', '), 'pg_temp')
            FROM ({application_schemas}) schemas WHERE is_on_path);
END $function$;

-- postgres_fdw connects with only pg_catalog on the path, and can send no SET. Reading this view
-- sets the path for the rest of the transaction.
CREATE OR REPLACE VIEW pgreshard.search_path_setter AS
SELECT set_config('search_path', pgreshard.get_application_search_path(), true) AS search_path;

ALTER FUNCTION pgreshard.under_former_names SET search_path = pg_catalog, pg_temp;
