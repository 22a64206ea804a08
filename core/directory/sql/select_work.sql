-- The fields of MoveWork.
WITH locks AS (
    SELECT classid::bigint << 32 | objid::bigint FROM pg_locks
    WHERE locktype = 'advisory'
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
SELECT m.id, m.source, m.destination, m.has_stream,
       coalesce(m.lease_expires > now()
                AND hashtextextended('pgreshard lease', m.lease_epoch) IN (TABLE locks), false) AS is_leased,
       m.has_stream OR unfinished.is_due OR coalesce(holds.first_end <= now(), false) AS is_due,
       unfinished.is_reverse_replication, unfinished.is_urgent, unfinished.has_alarm, unfinished.is_idle,
       unfinished.tenants = 0 AND coalesce(holds.last_end > now(), false) AS is_in_hold,
       is_new,
       is_new AND m.created_at > now() - interval '30 s'
              AND hashtextextended('pgreshard batch ' || m.source, 0) IN (TABLE locks) AS awaits_wave,
       CASE WHEN m.share = 'slot' AND m.has_stream THEN m.wave END AS wave
FROM pgreshard.moves m,
     LATERAL (SELECT count(*) AS tenants,
                     -- A quarantined tenant would create a slot only to fail again.
                     coalesce(bool_or(stage IN ('hold', 'cleanup') OR goal = 'aborted' OR goal <> 'planned'
                                      AND (stage <> 'planned' OR alarm = '' OR standby)), false) AS is_due,
                     coalesce(bool_and(standby), false) AS is_reverse_replication,
                     coalesce(bool_or(stage IN ('cutover', 'hold') OR goal = 'aborted'), false) AS is_urgent,
                     coalesce(bool_and(alarm <> ''), false) AS has_alarm,
                     coalesce(bool_and((array_position(stages, stage), complete OR stage = 'planned')
                                       >= (array_position(stages, goal), true) IS TRUE), false) AS is_idle,
                     coalesce(bool_and(stage = 'planned' AND goal NOT IN ('planned', 'aborted')
                                       AND alarm = ''), false) AS is_unstarted
              FROM pgreshard.move_tenants,
                   CAST('{planned,backfill,replay,verify,flip}' AS text[]) stages
              WHERE move = m.id
                AND (stage IN ('planned', 'backfill', 'replay', 'verify', 'flip', 'cutover', 'cleanup')
                     OR stage = 'hold' AND NOT complete)) unfinished,
     LATERAL (SELECT min(hold_until) AS first_end, max(hold_until) AS last_end
              FROM pgreshard.move_tenants WHERE move = m.id AND stage = 'hold') holds,
     -- A move back to an old copy has no backfill to share.
     LATERAL (SELECT unfinished.is_unstarted AND NOT m.has_stream AND m.wave IS NULL
                     AND m.reverses IS NULL AS is_new) flags
WHERE m.has_stream OR unfinished.tenants > 0 OR holds.first_end IS NOT NULL
ORDER BY m.id
