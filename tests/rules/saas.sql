CREATE TABLE plans (id int PRIMARY KEY, name text NOT NULL UNIQUE);
CREATE TABLE accounts (id bigserial PRIMARY KEY, slug text NOT NULL UNIQUE);
CREATE TABLE users (
    id bigserial PRIMARY KEY, email text NOT NULL UNIQUE, password text,
    plan_id int REFERENCES plans, invited_by bigint REFERENCES users);
CREATE TABLE memberships (
    id bigserial PRIMARY KEY, account_id bigint NOT NULL REFERENCES accounts,
    user_id bigint NOT NULL REFERENCES users ON DELETE CASCADE);
-- A role with no account is built in.
CREATE TABLE roles (id bigserial PRIMARY KEY, account_id bigint REFERENCES accounts, name text);
CREATE TABLE permissions (
    id bigserial PRIMARY KEY, role_id bigint NOT NULL REFERENCES roles ON DELETE CASCADE, action text);
CREATE TABLE grants (
    id bigserial PRIMARY KEY, account_id bigint NOT NULL REFERENCES accounts,
    role_id bigint NOT NULL REFERENCES roles);

INSERT INTO plans VALUES (1, 'free'), (2, 'paid');
INSERT INTO accounts (slug) VALUES ('one'), ('two'), ('three');
INSERT INTO users (email, password, plan_id) SELECT 'user' || n, 'initial', 1 FROM generate_series(1, 8) n;
INSERT INTO memberships (account_id, user_id) SELECT 1 + n / 5, n FROM generate_series(1, 8) n;
INSERT INTO roles (account_id, name) VALUES (NULL, 'admin'), (NULL, 'viewer'), (NULL, 'guest'), (1, 'own'), (2, 'own');
INSERT INTO permissions (role_id, action) SELECT id, 'read' FROM roles ORDER BY id;
INSERT INTO grants (account_id, role_id) VALUES (1, 1), (1, 2), (1, 4), (2, 2), (2, 5);
