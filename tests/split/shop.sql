CREATE TABLE tenants (tenant_id bigint PRIMARY KEY);
CREATE TABLE users (
    tenant_id bigint NOT NULL REFERENCES tenants,
    id        integer NOT NULL,
    name      text NOT NULL,
    PRIMARY KEY (tenant_id, id),
    UNIQUE (tenant_id, name)
);
CREATE TABLE settings (tenant_id bigint PRIMARY KEY, theme text NOT NULL);

-- Split by user_id. Each of the next three tables follows it in another way.
CREATE TABLE orders (
    id        bigserial PRIMARY KEY,
    tenant_id bigint NOT NULL,
    user_id   integer NOT NULL,
    token     text NOT NULL,
    revision  integer NOT NULL DEFAULT 0,
    FOREIGN KEY (tenant_id, user_id) REFERENCES users,
    UNIQUE (tenant_id, user_id, token)
);
CREATE TABLE items (
    id        bigserial PRIMARY KEY,
    tenant_id bigint NOT NULL,
    order_id  bigint NOT NULL REFERENCES orders ON DELETE CASCADE
);
CREATE INDEX ON items (order_id);
CREATE TABLE notes (order_id bigint PRIMARY KEY REFERENCES orders ON DELETE CASCADE);
CREATE TABLE payments (
    id        bigserial PRIMARY KEY,
    tenant_id bigint NOT NULL,
    payer     integer NOT NULL,
    token     text NOT NULL,
    FOREIGN KEY (tenant_id, payer, token) REFERENCES orders (tenant_id, user_id, token)
);

INSERT INTO tenants VALUES (1), (2);
INSERT INTO settings SELECT tenant_id, 'dark' FROM tenants;
INSERT INTO users SELECT tenant_id, n, 'user ' || n FROM tenants, generate_series(1, 12) n;
INSERT INTO orders (tenant_id, user_id, token)
SELECT tenant_id, id, 'loaded ' || n FROM users, generate_series(1, id) n;
INSERT INTO items (tenant_id, order_id) SELECT tenant_id, id FROM orders;
INSERT INTO notes SELECT id FROM orders;
INSERT INTO payments (tenant_id, payer, token) SELECT tenant_id, user_id, token FROM orders;
