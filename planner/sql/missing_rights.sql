-- What the current role lacks, and the statements that grant it. $1: the application's tables.
WITH me AS (SELECT quote_ident(current_user) AS name), relation AS (
  SELECT c.oid, c.relowner, c.relnamespace
  FROM pg_class c
  WHERE c.oid = ANY ($1::oid[]) OR (c.relispartition AND c.relkind IN ('r', 'p')
                                    AND pg_partition_root(c.oid) = ANY ($1::oid[]))
)
SELECT 'CREATE on the database',
       format('GRANT CREATE ON DATABASE %I TO %s;', current_database(), name)
FROM me WHERE NOT has_database_privilege(current_database(), 'CREATE')
UNION ALL
SELECT 'pg_read_all_stats', format('GRANT pg_read_all_stats TO %s;', name)
FROM me WHERE NOT pg_has_role('pg_read_all_stats', 'USAGE')
UNION ALL
SELECT format('USAGE on the schema %I', nspname), format('GRANT USAGE ON SCHEMA %I TO %s;', nspname, name)
FROM me, pg_namespace n
WHERE n.oid IN (SELECT relnamespace FROM relation) AND NOT has_schema_privilege(n.oid, 'USAGE')
UNION ALL
SELECT 'USAGE on the language plpgsql', format('GRANT USAGE ON LANGUAGE plpgsql TO %s;', name)
FROM me WHERE NOT has_language_privilege('plpgsql', 'USAGE')
UNION ALL
-- Every role may call these on stock PostgreSQL, but a provider can revoke that.
SELECT format('EXECUTE on %s', oid::regprocedure), format('GRANT EXECUTE ON FUNCTION %s TO %s;', oid::regprocedure, name)
FROM me, pg_proc
WHERE proname = ANY ('{pg_advisory_lock, pg_advisory_lock_shared, pg_advisory_unlock, pg_advisory_unlock_all,
                       pg_advisory_unlock_shared, pg_advisory_xact_lock, pg_advisory_xact_lock_shared,
                       pg_try_advisory_lock, pg_try_advisory_lock_shared, pg_try_advisory_xact_lock,
                       pg_try_advisory_xact_lock_shared, pg_blocking_pids, pg_terminate_backend,
                       pg_control_checkpoint, pg_current_wal_flush_lsn, pg_current_wal_insert_lsn,
                       pg_current_wal_lsn, pg_walfile_name, pg_export_snapshot, pg_logical_emit_message,
                       pg_create_logical_replication_slot, pg_copy_logical_replication_slot,
                       pg_drop_replication_slot, pg_replication_slot_advance, pg_get_replication_slots,
                       pg_logical_slot_peek_binary_changes, pg_notify, pg_postmaster_start_time,
                       pg_sequence_last_value, pg_sleep, pg_sleep_for, pg_table_size}'::name[])
  AND oid < 16384 AND NOT has_function_privilege(oid, 'EXECUTE')
UNION ALL
SELECT format('ownership of %s%s', min(oid::regclass::text),
              ' and ' || nullif(count(*) - 1, 0) || ' more tables'),
       CASE WHEN (SELECT rolsuper FROM pg_roles r WHERE r.oid = relowner)
            THEN string_agg(format('ALTER TABLE %s OWNER TO %s;', oid::regclass, name), ' ')
            ELSE format('GRANT %s TO %s;', relowner::regrole, name) END
FROM me, relation WHERE NOT pg_has_role(relowner, 'USAGE')
GROUP BY relowner, name
