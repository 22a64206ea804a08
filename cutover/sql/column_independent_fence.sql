-- The body of a trigger function that evaluates a fence's WHEN clause itself.
DECLARE
    pgreshard_fires boolean;
    pgreshard_row_query text;
BEGIN
    IF TG_OP = 'INSERT' THEN OLD := NEW; ELSIF TG_OP = 'DELETE' THEN NEW := OLD; END IF;
    BEGIN
        -- The table's OID makes PostgreSQL plan again after a column's type has changed.
        pgreshard_fires := '{oid}'::regclass IS NOT NULL AND ({condition});
    EXCEPTION WHEN undefined_column THEN
        pgreshard_row_query := pgreshard.under_former_names({name}, '{oid}', {numbers}, true);
        BEGIN
            EXECUTE format('SELECT %s FROM (%s) new, (%s) old', {condition_literal}, pgreshard_row_query,
                           replace(pgreshard_row_query, '(SELECT ($1).*) written', '(SELECT ($2).*) written'))
            INTO pgreshard_fires USING NEW, OLD;
        EXCEPTION WHEN undefined_column THEN
            -- The column was dropped, so the row's tenant is unknown until the table has a new fence.
            IF pgreshard.is_migration() THEN
                PERFORM pgreshard.record_copy_write();
            ELSIF pgreshard.fence_is_up() THEN
                RAISE 'table % has lost its tenant column, and has no new fence yet', TG_RELID::regclass
                    USING ERRCODE = 'RS002', HINT = 'Try the transaction again after `pgreshard migrate` has succeeded.';
            END IF;
        END;
    END;
    IF pgreshard_fires THEN
        {action}
    END IF;
    RETURN NEW;
END
