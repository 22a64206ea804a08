-- The body of the trigger function that runs before a shared row is deleted or its key is updated.
-- It hides the rows of old and partial copies that refer to it, so that they neither restrict the
-- change nor are changed by its actions. Their owner runs the actions.
#variable_conflict use_column
DECLARE
    pgreshard_parts text[];
    pgreshard_is_deletion boolean := TG_OP OPERATOR(pg_catalog.=) 'DELETE';
BEGIN
    BEGIN
        IF (pgreshard_is_deletion OR {has_changed}) AND (
            EXISTS (SELECT FROM pgreshard.guards WHERE has_copy AND state IN ('away', 'incoming', 'arriving'))
            OR EXISTS (SELECT FROM pgreshard.fenced_splits))
        THEN
{steps}
        END IF;
    EXCEPTION WHEN undefined_table OR undefined_column OR undefined_function OR undefined_object THEN
        RAISE WARNING 'the pgreshard trigger on % is out of date: %', TG_RELID::regclass, SQLERRM
            USING HINT = 'Run pgreshard install.';
    END;
    IF pgreshard_is_deletion THEN RETURN OLD; END IF;
    RETURN NEW;
END
