-- About 10 kB of jsonb and text in each row, stored out of line. Tenant 1 has four rows in five.
CREATE TABLE documents (
    id        bigserial PRIMARY KEY,
    tenant_id bigint NOT NULL REFERENCES tenants,
    fields    jsonb NOT NULL,
    body      text NOT NULL
);
INSERT INTO documents (tenant_id, fields, body)
SELECT CASE WHEN n % 5 > 0 THEN 1 ELSE 2 + n % 99 END,
       (SELECT jsonb_object_agg('field' || f, jsonb_build_array(n + f, md5(n || '.' || f)))
        FROM generate_series(1, 80) f),
       (SELECT string_agg(md5(n || '-' || w), ' ') FROM generate_series(1, 160) w)
FROM generate_series(1, :rows / 50) n;
CREATE INDEX ON documents (tenant_id);
