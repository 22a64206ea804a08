-- Only projects name their tenant. Tenant 1 has four rows in five.
CREATE TABLE projects (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL, title text NOT NULL);
CREATE TABLE tasks (id bigserial PRIMARY KEY, project_id bigint NOT NULL, title text, due date);
CREATE TABLE remarks (id bigserial PRIMARY KEY, task_id bigint NOT NULL, body text NOT NULL);
INSERT INTO projects (tenant_id, title)
SELECT CASE WHEN n % 5 > 0 THEN 1 ELSE 2 + n % 99 END, 'project ' || n
FROM generate_series(1, :rows / 100) n;
INSERT INTO tasks (project_id, title, due)
SELECT 1 + n::bigint * 7919 % (:rows / 100), 'task ' || n, date '2026-01-01' + n % 700
FROM generate_series(1, :rows / 4) n;
INSERT INTO remarks (task_id, body)
SELECT 1 + n::bigint * 104729 % (:rows / 4), repeat(md5(n::text), 1 + n % 4)
FROM generate_series(1, :rows / 4 * 3) n;
ALTER TABLE projects ADD FOREIGN KEY (tenant_id) REFERENCES tenants;
ALTER TABLE tasks ADD FOREIGN KEY (project_id) REFERENCES projects;
ALTER TABLE remarks ADD FOREIGN KEY (task_id) REFERENCES tasks;
CREATE INDEX ON projects (tenant_id);
CREATE INDEX ON tasks (project_id);
CREATE INDEX ON remarks (task_id);
