-- DISCARD ALL, but for the cached plans. It cannot share a message, and it would bring back the first
-- application_name, by which a move's successor ends backends.
CLOSE ALL;
RESET ALL;
SET application_name = 'pgreshard';
DEALLOCATE ALL;
UNLISTEN *;
DISCARD TEMP;
DISCARD SEQUENCES;
SELECT pg_catalog.pg_advisory_unlock_all();
