-- Whatever the server, the database or the role has set, our sessions behave alike.
SET search_path = pg_catalog, pg_temp;
-- The path to return to after a temporary change; see core/postgres/connection/search_path.hpp.
SET pgreshard.search_path = 'pg_catalog, pg_temp';
SET row_security = off;
SET standard_conforming_strings = on;
SET array_nulls = on;
SET transform_null_equals = off;
SET quote_all_identifiers = off;
SET client_min_messages = error;

-- Values print the same everywhere, and parse back to the last bit.
SET DateStyle = 'ISO, YMD';
SET IntervalStyle = postgres;
SET TimeZone = 'UTC';
SET extra_float_digits = 3;
SET bytea_output = hex;
SET lc_monetary = 'C';
SET xmloption = content;

SET default_transaction_isolation = 'read committed';
SET default_transaction_read_only = off;
SET default_transaction_deferrable = off;
SET synchronous_commit = on;
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_session_timeout = 0;
-- A process that freezes must not keep its locks and snapshots for ever.
SET idle_in_transaction_session_timeout = '10min';
-- A backend whose client was killed stops, instead of finishing a long statement.
SET client_connection_check_interval = '1s';
SET jit = off;

SELECT set_config('transaction_timeout', '0', false)
WHERE current_setting('transaction_timeout', true) <> '0';

-- SQL_ASCII declares no encoding, so its bytes pass through unchecked.
SELECT set_config('client_encoding', 'SQL_ASCII', false)
WHERE current_setting('server_encoding') = 'SQL_ASCII';

-- Names this backend for the watchdog. A pid alone may be used again. The second column is false
-- if application_schemas.sql, which costs much more, would return nothing.
SELECT concat(pid, ' ', extract(epoch FROM backend_start)),
       (SELECT count(*) > 0 FROM pg_proc p
        WHERE p.oid >= 16384 AND prolang NOT IN (12, 13)
          AND pronamespace IS DISTINCT FROM to_regnamespace('pgreshard')
          AND (prorettype <> 'trigger'::regtype
               OR p.oid IN (SELECT tgfoid FROM pg_trigger WHERE tgenabled IN ('A', 'R'))))
FROM pg_stat_get_activity(pg_backend_pid());
