CREATE TABLE accounts (tenant_id int PRIMARY KEY, turns int NOT NULL DEFAULT 0);
CREATE TABLE entries (
    id        bigserial PRIMARY KEY,
    tenant_id int NOT NULL REFERENCES accounts,
    turn      int NOT NULL,
    token     text NOT NULL
);
CREATE INDEX ON entries (tenant_id, turn);
-- Owned through a join. Each transaction adds one, and deletes the one before.
CREATE TABLE notes (entry_id bigint PRIMARY KEY REFERENCES entries, token text NOT NULL);
-- Never written again; large enough to be copied and deleted in several chunks.
CREATE TABLE archive (id bigserial PRIMARY KEY, tenant_id int NOT NULL, body text NOT NULL);
-- One tenant is split by visitor. Its pages follow their visits, and its account is lent.
CREATE TABLE visits (
    id        bigserial PRIMARY KEY,
    tenant_id int NOT NULL REFERENCES accounts,
    visitor   int NOT NULL,
    token     text NOT NULL
);
CREATE TABLE pages (id bigserial PRIMARY KEY, tenant_id int NOT NULL, visit_id bigint NOT NULL REFERENCES visits);
CREATE INDEX ON pages (visit_id);
-- A reference table.
CREATE TABLE users (id int PRIMARY KEY, version int NOT NULL);
CREATE TABLE memberships (
    id        bigserial PRIMARY KEY,
    tenant_id int NOT NULL,
    user_id   int NOT NULL REFERENCES users ON DELETE CASCADE
);
-- Only migrations write these three.
CREATE TABLE schema_migrations (version int PRIMARY KEY);
CREATE TABLE tariffs (id serial PRIMARY KEY, name text NOT NULL UNIQUE);
CREATE TABLE prices (tenant_id int PRIMARY KEY, version int NOT NULL, tariff_id int REFERENCES tariffs);

INSERT INTO accounts SELECT generate_series(1, 9);
INSERT INTO prices SELECT tenant_id, 0 FROM accounts;
INSERT INTO archive (tenant_id, body)
SELECT tenant_id, repeat(md5(tenant_id || ' ' || n), 6) FROM generate_series(1, 300) n, accounts;

GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO app;
GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO app;
