-- Five accounts. User 1 works for all of them.
INSERT INTO schema_migrations VALUES ('20240105093000'), ('20240212141500');
INSERT INTO plans (name) VALUES ('free'), ('team');
INSERT INTO users (email, encrypted_password)
SELECT format('user%s@example.com', n), md5(n::text) FROM generate_series(1, 6) n;
INSERT INTO accounts (plan_id, subdomain) SELECT 1 + n % 2, 'account' || n FROM generate_series(1, 5) n;
INSERT INTO memberships (account_id, user_id, role)
SELECT id, id + 1, 'owner' FROM accounts UNION ALL SELECT id, 1, 'member' FROM accounts;
INSERT INTO projects (account_id, name, tasks_count)
SELECT id, 'Project ' || n, 20 FROM generate_series(1, 4) n, accounts;
INSERT INTO tasks (project_id, assignee_id, title)
SELECT id, CASE WHEN n % 3 > 0 THEN account_id + 1 END, 'Task ' || n
FROM generate_series(1, 20) n, projects;
UPDATE tasks SET parent_id = (SELECT min(id) FROM tasks first WHERE first.project_id = tasks.project_id)
WHERE title LIKE '%5';
INSERT INTO labels (account_id, name) SELECT id, name FROM accounts, unnest('{bug,idea}'::text[]) name;
INSERT INTO labels_tasks
SELECT l.id, t.id FROM tasks t JOIN projects p ON p.id = t.project_id JOIN labels l USING (account_id)
WHERE (l.id + t.id) % 3 = 0;
INSERT INTO comments (commentable_type, commentable_id, author_id, body)
SELECT 'Task', id, 1, 'About ' || title FROM tasks
UNION ALL SELECT 'Project', id, account_id + 1, 'About ' || name FROM projects;
INSERT INTO delayed_jobs (handler) VALUES ('WeeklyDigest');
