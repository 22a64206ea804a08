# Prometheus rules for /metrics, and for the file that `verify --metrics-file` writes.
groups:
  - name: pgreshard
    rules:
      - alert: PgreshardTenantBlocked
        expr: max(pgreshard_problems{check="blocked"}) > 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: A cutover was interrupted or cannot finish. Run `pgreshard status`.
      - alert: PgreshardNeedsAPerson
        expr: max by (check) (pgreshard_problems{check!="blocked"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "`pgreshard status` reports a problem of the kind {{ $labels.check }}."
      - alert: PgreshardBlind
        expr: max(pgreshard_directory_up) == 0 or absent(pgreshard_directory_up)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Nothing reports on the directory, so the other alerts cannot fire.
      - alert: PgreshardShardDown
        expr: max by (shard) (pgreshard_shard_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Shard {{ $labels.shard }} does not answer.
      - alert: PgreshardReplayFallsBehind
        expr: >
          max by (move) (pgreshard_move_lag_seconds > 300
                         and deriv(pgreshard_move_lag_seconds[10m]) > 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Move {{ $labels.move }} replays more slowly than its tenants write.
      - alert: PgreshardSlotKeepsMuchWal
        expr: max by (move) (pgreshard_move_retained_wal_bytes) > 10 * 2^30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The slot of move {{ $labels.move }} keeps over 10 GB of WAL.
      - alert: PgreshardVerifyFoundProblems
        expr: max(pgreshard_verify_result{result="problems"}) == 1
        labels: {severity: critical}
        annotations:
          summary: The last verification found problems. Run `pgreshard verify` to list them.
      - alert: PgreshardVerifyNotCleanForThreeDays
        expr: >
          time() - max(pgreshard_verify_last_clean_timestamp_seconds) > 3 * 86400
          or absent(pgreshard_verify_last_clean_timestamp_seconds)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: No verification of the fleet has been clean for three days.
