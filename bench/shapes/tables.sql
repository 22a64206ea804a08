-- 300 small tables. Tenant 1 has four rows in five.
SELECT format($$
    CREATE TABLE list%1$s (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL,
                           name text NOT NULL, changed timestamptz NOT NULL DEFAULT now());
    INSERT INTO list%1$s (tenant_id, name)
    SELECT CASE WHEN n %% 5 > 0 THEN 1 ELSE 2 + n %% 99 END, md5(n::text)
    FROM generate_series(1, %2$s) n;
    ALTER TABLE list%1$s ADD FOREIGN KEY (tenant_id) REFERENCES tenants;
    CREATE INDEX ON list%1$s (tenant_id)$$, number, :rows / 300)
FROM generate_series(1, 300) number \gexec
