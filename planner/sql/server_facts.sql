SELECT pg_is_in_recovery(), current_setting('wal_level'),
       -- A move that is resumed has its slot already.
       current_setting('max_replication_slots')::int
         - (SELECT count(*) FROM pg_replication_slots WHERE slot_name !~ '^pgreshard_'),
       current_setting('max_wal_senders')::int,
       current_setting('server_encoding'), current_setting('fsync')::bool,
       current_setting('max_slot_wal_keep_size') = '-1',
       current_setting('synchronous_standby_names') ~ '\*'
