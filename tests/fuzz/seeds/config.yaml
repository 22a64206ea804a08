shards:
  main: {url: "postgresql://db0/shop"}
  s1:   {url: "host=db1", weight: 2, capacity: 500GB}
  s2:   {url: "host=db2", dedicated: [42]}
home: main
directory: {url: "postgresql://control/reshard"}
tenant:
  table: tenants
  column: tenant_id
tables:
  invoices: {column: account_id}
  order_notes: {via: orders}
  comments:
    via:
      - {table: orders, join: {subject_id: id}, where: "subject_type = 'Order'"}
      - {table: invoices, join: {subject_id: id}, where: "subject_type = 'Invoice'"}
  countries: reference
  jobs: local
  schema_migrations: {local: seed}
  users: {local: copy_referenced}
sequences:
  stride: 32
  keep: [invoice_numbers, "ticket_*"]
  space: [order_ids]
  range: [{name: entity_seq, original_step: 50}]
accept:
  unique_per_shard: [users_email_key]
  slots: [debezium]
  triggers: []
move:
  read_soak: 0s
  max_pause: 1s
  max_lag: 1s
  cutover_window: "02:00-04:00 UTC"
  hold: 24h
  max_retained_wal: 20GB
throttle:
  max_rate: 200MB/s
  max_replica_lag: 10s
router:
  pgbouncer:
    - admin: "host=127.0.0.1 port=6432 dbname=pgbouncer user=admin"
      file: /etc/pgbouncer/tenants.ini
      publish: [./copy-to-pooler]
      write_alias: "tenant_{tenant}"
      read_alias: "tenant_{tenant}_ro"
      tenants: [42]
hooks:
  before_cutover: [./notify, before]
  after_cutover: [./notify, after]
