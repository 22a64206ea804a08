-- No key has the tenant, and remarks lack its column. Each of 100 tenants has a hundredth of the rows:
-- the row with id n belongs to tenant 1 + n % 100.
CREATE TABLE projects (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL, task_count int NOT NULL);
CREATE TABLE tasks (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL, title text, state int);
CREATE TABLE remarks (id bigserial PRIMARY KEY, task_id bigint NOT NULL, body text NOT NULL);
INSERT INTO projects (tenant_id, task_count) SELECT 1 + n % 100, 0 FROM generate_series(1, 1000) n;
INSERT INTO tasks (tenant_id, title, state)
SELECT 1 + n % 100, 'task ' || n, 0 FROM generate_series(1, :rows) n;
INSERT INTO remarks (task_id, body) SELECT n, md5(n::text) FROM generate_series(1, :rows) n;
ALTER TABLE projects ADD FOREIGN KEY (tenant_id) REFERENCES tenants;
ALTER TABLE tasks ADD FOREIGN KEY (tenant_id) REFERENCES tenants;
ALTER TABLE remarks ADD FOREIGN KEY (task_id) REFERENCES tasks;
CREATE INDEX ON projects (tenant_id);
CREATE INDEX ON tasks (tenant_id);
CREATE INDEX ON remarks (task_id);
