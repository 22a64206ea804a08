-- A project tracker as Rails would lay it out: serial keys, an account column on a few tables only,
-- polymorphic comments, users who work for several accounts, and a ledger of migrations.
CREATE TABLE schema_migrations (version varchar PRIMARY KEY);

CREATE TABLE plans (
    id   serial PRIMARY KEY,
    name varchar NOT NULL UNIQUE
);

CREATE TABLE users (
    id                 bigserial PRIMARY KEY,
    email              varchar NOT NULL UNIQUE,
    encrypted_password varchar NOT NULL
);

CREATE TABLE accounts (
    id        bigserial PRIMARY KEY,
    plan_id   integer NOT NULL REFERENCES plans,
    subdomain varchar NOT NULL UNIQUE
);

CREATE TABLE memberships (
    id         bigserial PRIMARY KEY,
    account_id bigint NOT NULL REFERENCES accounts,
    user_id    bigint NOT NULL REFERENCES users,
    role       varchar NOT NULL CHECK (role IN ('owner', 'member')),
    UNIQUE (account_id, user_id)
);

CREATE TABLE projects (
    id          bigserial PRIMARY KEY,
    account_id  bigint NOT NULL REFERENCES accounts,
    name        varchar NOT NULL,
    tasks_count integer NOT NULL DEFAULT 0
);
CREATE INDEX ON projects (account_id);

CREATE TABLE tasks (
    id          bigserial PRIMARY KEY,
    project_id  bigint NOT NULL REFERENCES projects ON DELETE CASCADE,
    parent_id   bigint REFERENCES tasks ON DELETE SET NULL,
    assignee_id bigint REFERENCES users,
    title       varchar NOT NULL,
    updated_at  timestamp(6) NOT NULL DEFAULT now()
);
CREATE INDEX ON tasks (project_id);
CREATE INDEX ON tasks (parent_id);

CREATE TABLE labels (
    id         bigserial PRIMARY KEY,
    account_id bigint NOT NULL REFERENCES accounts,
    name       varchar NOT NULL,
    UNIQUE (account_id, name)
);

-- has_and_belongs_to_many: no primary key.
CREATE TABLE labels_tasks (
    label_id bigint NOT NULL REFERENCES labels,
    task_id  bigint NOT NULL REFERENCES tasks ON DELETE CASCADE
);
CREATE UNIQUE INDEX ON labels_tasks (label_id, task_id);
CREATE INDEX ON labels_tasks (task_id);

CREATE TABLE comments (
    id               bigserial PRIMARY KEY,
    commentable_type varchar NOT NULL,
    commentable_id   bigint NOT NULL,
    author_id        bigint NOT NULL REFERENCES users,
    body             text NOT NULL
);
CREATE INDEX ON comments (commentable_id, commentable_type);

CREATE TABLE delayed_jobs (
    id      bigserial PRIMARY KEY,
    handler text NOT NULL
);
