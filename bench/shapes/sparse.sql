-- Tenant 1 has one row in a hundred, and the tenant column has no index.
CREATE TABLE visits (
    id        bigserial,
    tenant_id bigint NOT NULL,
    path      text NOT NULL,
    seen_at   timestamptz NOT NULL
);
INSERT INTO visits (tenant_id, path, seen_at)
SELECT 1 + n % 100, '/page/' || n % 4999, timestamptz '2026-01-01 UTC' + n * interval '1 s'
FROM generate_series(1, :rows * 5) n;
ALTER TABLE visits ADD PRIMARY KEY (id), ADD FOREIGN KEY (tenant_id) REFERENCES tenants;
