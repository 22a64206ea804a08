IF pgreshard_has_old AND (NOT pgreshard_has_new OR {has_changed}) THEN
    IF {is_shared} THEN
        SELECT {old_values}, CASE WHEN pgreshard_has_new THEN {new_values} END,
               CASE WHEN pgreshard_has_new THEN pg_catalog.to_json(NEW) END
        INTO pgreshard_action.old_values, pgreshard_action.new_values, pgreshard_action.new_row WHERE {dependency};
        -- An update that changes a row's partition fires BEFORE UPDATE, and then the triggers of a
        -- deletion and an insertion. So the first stores a candidate, in no set, for the second.
        IF {is_partitioned} AND NOT pgreshard_has_new THEN
            SELECT a.new_values, a.new_row INTO pgreshard_action.new_values, pgreshard_action.new_row
            FROM pgreshard.referential_actions a
            WHERE a.transaction = pg_catalog.pg_current_xact_id() AND a.row_set = ''
              AND a.table_name = {table_name} AND a.old_values = pgreshard_action.old_values
            ORDER BY a.number DESC LIMIT 1;
            -- A later trigger may have changed the new key, or cancelled the update.
            IF FOUND AND NOT EXISTS (SELECT FROM {table} t WHERE {has_candidate_key}) THEN
                RETURN NULL;
            END IF;
        END IF;
        INSERT INTO pgreshard.referential_actions (row_set, table_name, old_values, new_values, new_row)
        VALUES (CASE TG_WHEN WHEN 'AFTER' THEN {set_name} ELSE '' END, {table_name},
                pgreshard_action.old_values, pgreshard_action.new_values, pgreshard_action.new_row);
        {emit_message}
    END IF;
END IF;
