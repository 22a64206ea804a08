-- A help desk with the tables of Devise, Active Storage and PaperTrail. Row n belongs to account
-- n % 3 + 1 in tickets, contacts and addresses.
CREATE TABLE schema_migrations (version varchar PRIMARY KEY);
CREATE TABLE ar_internal_metadata (key varchar PRIMARY KEY, value varchar);
CREATE TABLE plans (id bigserial PRIMARY KEY, name varchar NOT NULL UNIQUE);
CREATE TABLE users (
    id bigserial PRIMARY KEY, email varchar NOT NULL UNIQUE, encrypted_password varchar NOT NULL,
    reset_password_token varchar UNIQUE);
CREATE TABLE accounts (
    id bigserial PRIMARY KEY, plan_id bigint NOT NULL REFERENCES plans, slug varchar NOT NULL UNIQUE);
CREATE TABLE account_users (
    id bigserial PRIMARY KEY, account_id bigint NOT NULL REFERENCES accounts, user_id bigint NOT NULL,
    UNIQUE (account_id, user_id));
CREATE TABLE api_keys (
    id bigserial PRIMARY KEY, account_id bigint NOT NULL REFERENCES accounts, token varchar NOT NULL UNIQUE);
CREATE TABLE roles (id bigserial PRIMARY KEY, account_id bigint REFERENCES accounts, name varchar);
CREATE TABLE addresses (id bigserial PRIMARY KEY, street varchar);
CREATE TABLE contacts (
    id uuid PRIMARY KEY, account_id bigint NOT NULL REFERENCES accounts,
    role_id bigint REFERENCES roles, address_id bigint REFERENCES addresses);
CREATE TABLE tickets (
    id bigserial PRIMARY KEY, account_id bigint NOT NULL REFERENCES accounts, stripe_contact_id varchar);
CREATE TABLE items (id bigserial PRIMARY KEY, ticket_id bigint NOT NULL REFERENCES tickets);

CREATE TABLE active_storage_blobs (
    id bigserial PRIMARY KEY, key varchar NOT NULL UNIQUE, filename varchar NOT NULL, content_type varchar,
    metadata text, service_name varchar NOT NULL DEFAULT 's3', byte_size bigint NOT NULL DEFAULT 1,
    checksum varchar, created_at timestamp(6) NOT NULL DEFAULT now());
CREATE TABLE active_storage_attachments (
    id bigserial PRIMARY KEY, name varchar NOT NULL DEFAULT 'file', record_type varchar NOT NULL,
    record_id bigint NOT NULL, blob_id bigint NOT NULL REFERENCES active_storage_blobs,
    created_at timestamp(6) NOT NULL DEFAULT now(), UNIQUE (record_type, record_id, name, blob_id));
CREATE INDEX ON active_storage_attachments (blob_id);
CREATE TABLE active_storage_variant_records (
    id bigserial PRIMARY KEY, blob_id bigint NOT NULL REFERENCES active_storage_blobs,
    variation_digest varchar NOT NULL, UNIQUE (blob_id, variation_digest));
CREATE TABLE versions (
    id bigserial PRIMARY KEY, whodunnit varchar, created_at timestamp(6), item_id varchar NOT NULL,
    item_type varchar NOT NULL, event varchar NOT NULL, object text);
CREATE INDEX ON versions (item_type, item_id);

INSERT INTO schema_migrations VALUES ('20260105093000');
INSERT INTO plans (name) VALUES ('free'), ('team');
INSERT INTO users (email, encrypted_password) SELECT n || '@example.com', 'x' FROM generate_series(1, 4) n;
INSERT INTO accounts (plan_id, slug) VALUES (1, 'a'), (1, 'b'), (2, 'c');
INSERT INTO account_users (account_id, user_id) SELECT id, 1 FROM accounts;
INSERT INTO api_keys (account_id, token) SELECT id, md5(slug) FROM accounts;
INSERT INTO roles (account_id, name) VALUES (NULL, 'built in'), (2, 'custom');
INSERT INTO addresses (street) SELECT n FROM generate_series(1, 150) n;
INSERT INTO contacts SELECT md5(n::text)::uuid, n % 3 + 1, 1, n FROM generate_series(1, 150) n;
INSERT INTO tickets (account_id) SELECT n % 3 + 1 FROM generate_series(1, 9) n;
INSERT INTO items (ticket_id) SELECT id FROM tickets ORDER BY id;
INSERT INTO active_storage_blobs (key, filename) SELECT md5(n::text), 'a.png' FROM generate_series(1, 10) n;
INSERT INTO active_storage_attachments (record_type, record_id, blob_id)
SELECT 'Ticket', id, id FROM tickets UNION ALL SELECT 'User', 1, 10;
-- Half of the tickets that have a history were destroyed.
INSERT INTO versions (item_type, item_id, event)
SELECT 'Ticket', n::text, 'create' FROM generate_series(1, 18) n
UNION ALL SELECT 'Contact', id::text, 'create' FROM contacts
UNION ALL VALUES ('User', '1', 'update'), ('Account', '2', 'update'), ('Account', '3', 'update');
