CREATE TABLE users (name text PRIMARY KEY);
CREATE TABLE memberships (tenant_id text NOT NULL, user_name text REFERENCES users, PRIMARY KEY (tenant_id, user_name));
CREATE TABLE entries (
    tenant_id text,
    writer    text,
    number    integer,
    marks     integer NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant_id, writer, number)
);
CREATE TABLE documents (id text PRIMARY KEY, tenant_id text NOT NULL, body text);
-- Owned through documents, with no foreign key.
CREATE TABLE notes (document_id text PRIMARY KEY);
CREATE TABLE events (tenant_id text, user_id bigint, writer text, PRIMARY KEY (tenant_id, user_id, writer));
GRANT ALL ON ALL TABLES IN SCHEMA public TO app;

INSERT INTO documents
SELECT tenant, tenant FROM unnest(ARRAY['home', 'moved', 'far', 'live', 'paused', 'stale', 'outage', 'flipped',
                                        'split', 'job-1', 'job-2', 'job-3', E'o''k\\ "é" %s $1 ?']) tenant;
INSERT INTO events SELECT 'split', user_id, 'seed' FROM generate_series(1, 8) user_id;
