-- The body of a trigger function for a table that is owned through joins. The application's
-- schemas may be on the search path, so every function and operator is qualified.
#variable_conflict use_column
DECLARE
    pgreshard_old text[] := ARRAY[]::text[];
    pgreshard_new text[] := ARRAY[]::text[];
    pgreshard_has_old boolean := TG_OP OPERATOR(pg_catalog.<>) 'INSERT';
    pgreshard_has_new boolean := TG_OP OPERATOR(pg_catalog.<>) 'DELETE';
    pgreshard_owner text;
    pgreshard_old_query text;
    pgreshard_new_query text;
BEGIN
    BEGIN
        IF pgreshard_has_old THEN pgreshard_old := {old}; END IF;
        IF pgreshard_has_new THEN pgreshard_new := {new}; END IF;
    EXCEPTION WHEN undefined_table OR undefined_column OR undefined_function OR undefined_object THEN
        -- A migration has changed the path. Until the next install, follow what it has renamed.
        BEGIN
            pgreshard_new_query := {former_names};
            pgreshard_old_query := pgreshard_new_query OPERATOR(pg_catalog.||) {old_renamed};
            pgreshard_new_query := pgreshard_new_query OPERATOR(pg_catalog.||) {new_renamed};
            -- This is parsed but not planned, so no function of the application can fail it.
            IF pgreshard_has_new THEN
                EXECUTE pg_catalog.format('SELECT false AND EXISTS (%s)', pgreshard_new_query) USING NEW;
            ELSE
                EXECUTE pg_catalog.format('SELECT false AND EXISTS (%s)', pgreshard_old_query) USING OLD;
            END IF;
        EXCEPTION WHEN undefined_table OR undefined_column OR undefined_function THEN
            -- The path is gone, so the table is like a new one, of which nobody has said who owns it.
            RAISE WARNING 'the pgreshard fence on % is out of date: %', TG_RELID::regclass, SQLERRM
                USING HINT = 'Run pgreshard install.';
            RETURN {result};
        END;
        BEGIN
            IF pgreshard_has_old THEN EXECUTE pgreshard_old_query INTO pgreshard_old USING OLD; END IF;
            IF pgreshard_has_new THEN EXECUTE pgreshard_new_query INTO pgreshard_new USING NEW; END IF;
        EXCEPTION WHEN undefined_table OR undefined_function OR undefined_object THEN
            -- A function of the application needs a schema that install did not put on the search
            -- path. The function's SET clause undoes this change. An error here fails the write.
            PERFORM pg_catalog.set_config('search_path', pgreshard.get_application_search_path(), true);
            IF pgreshard_has_old THEN EXECUTE pgreshard_old_query INTO pgreshard_old USING OLD; END IF;
            IF pgreshard_has_new THEN EXECUTE pgreshard_new_query INTO pgreshard_new USING NEW; END IF;
        END;
    END;
{test}
    RETURN {result};
END
