-- The body of the trigger function that reports the writes of shared rows to their stream.
#variable_conflict use_column
DECLARE
    pgreshard_has_old boolean := TG_OP OPERATOR(pg_catalog.<>) 'INSERT';
    pgreshard_has_new boolean := TG_OP OPERATOR(pg_catalog.<>) 'DELETE';
    pgreshard_action pgreshard.referential_actions;
BEGIN
    -- A migration runs on each shard, with its referential actions, and the copies are then compared.
    IF pg_catalog.current_setting('pgreshard.migration_token', true) OPERATOR(pg_catalog.<>) '' THEN
        PERFORM pgreshard.record_shared_migration_write(
            TG_RELID, CASE WHEN NOT pgreshard_has_old THEN pg_catalog.to_jsonb(NEW) END);
        RETURN NEW;
    END IF;
    IF TG_LEVEL OPERATOR(pg_catalog.=) 'ROW' THEN
        BEGIN
{steps}
            RETURN NEW;
        EXCEPTION WHEN undefined_table OR undefined_column OR undefined_function OR undefined_object
                       OR untranslatable_character THEN
            RAISE WARNING 'the pgreshard trigger on % cannot report a row: %', TG_RELID::regclass, SQLERRM
                USING HINT = 'Run pgreshard install.';
        END;
    END IF;
    {report_table}
    RETURN NEW;
END
