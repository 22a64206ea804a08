-- Random keys that do not hold the tenant. Tenant 1 has four rows in five.
CREATE TABLE devices (
    id        uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    tenant_id bigint NOT NULL REFERENCES tenants,
    label     text NOT NULL
);
CREATE TABLE readings (
    id        uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    tenant_id bigint NOT NULL,
    device_id uuid NOT NULL,
    taken_at  timestamptz NOT NULL,
    value     double precision
);
INSERT INTO devices (tenant_id, label)
SELECT CASE WHEN n % 5 > 0 THEN 1 ELSE 2 + n % 99 END, 'device ' || n
FROM generate_series(1, :rows / 20) n;
INSERT INTO readings (tenant_id, device_id, taken_at, value)
SELECT tenant_id, id, timestamptz '2026-01-01 UTC' + n * interval '1 h', random()
FROM generate_series(1, 19) n, devices ORDER BY n;
ALTER TABLE readings ADD FOREIGN KEY (device_id) REFERENCES devices;
CREATE INDEX ON devices (tenant_id);
CREATE INDEX ON readings (tenant_id);
CREATE INDEX ON readings (device_id, taken_at);
