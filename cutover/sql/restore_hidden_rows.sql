-- Deletes the rows `t` of `relation` that meet `condition`, in which $1 is `parent` and $2 is `parts`,
-- and stores them. It runs as its caller.
CREATE FUNCTION pgreshard.fence_hide_delete(relation regclass, condition text, parent anyelement, parts text[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    numbers smallint[];
    fields text;
BEGIN
    SELECT array_agg(attnum ORDER BY attnum),
           string_agg(format('CASE num_nulls(t.%1$I) WHEN 0 THEN concat(t.%1$I) END', attname), ', ' ORDER BY attnum)
    INTO numbers, fields FROM pg_attribute
    WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped AND attgenerated = '';
    SET CONSTRAINTS pgreshard.restore_hidden_rows DEFERRED;
    INSERT INTO pgreshard.row_restorations (step) SELECT 0
    WHERE NOT EXISTS (SELECT FROM pgreshard.row_restorations WHERE step < 2);
    PERFORM set_config('session_replication_role', 'replica', true);
    EXECUTE format('WITH deleted AS (DELETE FROM %s%s t WHERE %s RETURNING ARRAY[%s]) '
                   'INSERT INTO pgreshard.hidden_rows SELECT $3, $4, * FROM deleted',
                   CASE WHEN pg_partition_root(relation) IS NULL THEN 'ONLY ' END, relation, condition, fields)
    USING parent, parts, relation, numbers;
    PERFORM set_config('session_replication_role', 'origin', true);
END $$;

-- Puts the hidden rows back, unchanged, when their transaction commits. A deferred foreign key's
-- check is queued after this trigger's event, so the first call only queues a second one.
CREATE FUNCTION pgreshard.fence_hide_restore() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET row_security = off {value_settings} AS $$
DECLARE
    hidden record;
BEGIN
    IF NEW.step = 0 THEN
        UPDATE pgreshard.row_restorations SET step = 1 WHERE id = NEW.id;
        RETURN NULL;
    END IF;
    -- The tables' constraints may call the application's functions.
    PERFORM set_config('search_path', pgreshard.get_application_search_path(), true),
            set_config('session_replication_role', 'replica', true);
    -- The transaction may have dropped a table or a column since, or added a column with a default.
    FOR hidden IN
        SELECT relation, numbers, string_agg(quote_ident(attname), ', ' ORDER BY attnum) AS columns,
               string_agg(format('%s::%s', CASE WHEN attnum = ANY (numbers)
                                                THEN format('fields[%s]', array_position(numbers, attnum))
                                                ELSE quote_literal(array_to_string(attmissingval, '')) END,
                                 format_type(atttypid, atttypmod)), ', ' ORDER BY attnum) AS expressions
        FROM (SELECT DISTINCT relation, numbers FROM pgreshard.hidden_rows) shapes
        JOIN pg_attribute ON attrelid = relation AND NOT attisdropped AND attgenerated = ''
                         AND (attnum = ANY (numbers) OR atthasmissing)
        GROUP BY relation, numbers
    LOOP
        EXECUTE format('INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM pgreshard.hidden_rows '
                       'WHERE relation = $1 AND numbers = $2', hidden.relation, hidden.columns, hidden.expressions)
        USING hidden.relation, hidden.numbers;
    END LOOP;
    DELETE FROM pgreshard.hidden_rows;
    UPDATE pgreshard.row_restorations SET step = 2 WHERE id = NEW.id;
    PERFORM set_config('session_replication_role', 'origin', true);
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION pgreshard.fence_hide_delete, pgreshard.fence_hide_restore FROM PUBLIC;

CREATE CONSTRAINT TRIGGER restore_hidden_rows AFTER INSERT OR UPDATE ON pgreshard.row_restorations
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.step < 2)
EXECUTE FUNCTION pgreshard.fence_hide_restore();
