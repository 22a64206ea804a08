CREATE TABLE users (id bigserial PRIMARY KEY, email text NOT NULL UNIQUE);
CREATE TABLE memberships (id bigserial PRIMARY KEY, account_id bigint NOT NULL, user_id bigint NOT NULL REFERENCES users);
CREATE TABLE notes (id bigserial PRIMARY KEY, account_id bigint NOT NULL, body text CHECK (body <> 'invalid'), updated_at timestamp);
CREATE TABLE comments (id bigserial PRIMARY KEY, account_id bigint NOT NULL, note_id bigint NOT NULL REFERENCES notes);
CREATE TABLE sessions (id bigserial PRIMARY KEY, token text);
CREATE TABLE schema_migrations (version varchar PRIMARY KEY);
CREATE TABLE ar_internal_metadata (key varchar PRIMARY KEY, value varchar, created_at timestamp NOT NULL, updated_at timestamp NOT NULL);
GRANT ALL ON ALL TABLES IN SCHEMA public TO app;
GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO app;

INSERT INTO notes (account_id, body) SELECT account_id, 'seed' FROM generate_series(1, 5) account_id;
