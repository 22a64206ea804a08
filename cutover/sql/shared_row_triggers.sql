-- The triggers of cutover/fence/shared_row_triggers.cpp that no parent has passed on: the table, the
-- trigger, and its function if it is enabled. One with an argument is a migration's replacement.
SELECT tgrelid, tgrelid::regclass, tgname, CASE WHEN tgenabled = 'O' AND tgnargs = 0 THEN tgfoid::regproc END
FROM pg_trigger WHERE tgparentid = 0 AND tgname ~ '^pgreshard_(share|hide)_'
