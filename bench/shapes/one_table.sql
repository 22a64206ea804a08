-- Events have nine tenths of the bytes. Tenant 1 has four rows in five.
CREATE TABLE devices (tenant_id bigint NOT NULL, id bigserial, name text, PRIMARY KEY (tenant_id, id));
CREATE TABLE events (tenant_id bigint NOT NULL, id bigserial, device_id bigint NOT NULL,
                     at timestamptz NOT NULL, payload text NOT NULL, PRIMARY KEY (tenant_id, id));
INSERT INTO devices (tenant_id, name)
SELECT CASE WHEN n % 5 > 0 THEN 1 ELSE 2 + n % 99 END, repeat(md5(n::text), 3)
FROM generate_series(1, :rows / 10) n;
INSERT INTO events (tenant_id, device_id, at, payload)
SELECT CASE WHEN n % 5 > 0 THEN 1 ELSE 2 + n % 99 END, 1 + n::bigint * 7919 % (:rows / 10),
       timestamptz '2026-01-01' + n * interval '1 s', repeat(md5(n::text), 2)
FROM generate_series(1, :rows) n;
CREATE INDEX ON events (tenant_id, device_id);
CREATE INDEX ON events (tenant_id, at);
