-- Every way in which a row can belong to a tenant, or to none. It is the same at each run.
CREATE TYPE state AS ENUM ('new', 'paid', 'sent');
CREATE TABLE countries (code text PRIMARY KEY, name text NOT NULL);
CREATE TABLE users (id bigserial PRIMARY KEY, name text NOT NULL);
CREATE TABLE migrations (version int PRIMARY KEY);
CREATE TABLE jobs (id int, kind text);
CREATE TABLE tenants (tenant_id bigint PRIMARY KEY, name varchar(20) NOT NULL,
                      country text REFERENCES countries);
CREATE TABLE products (id bigserial PRIMARY KEY, tenant_id bigint, title text NOT NULL);
CREATE TABLE orders (
    id        bigserial PRIMARY KEY,
    tenant_id bigint NOT NULL REFERENCES tenants,
    buyer     bigint REFERENCES users,
    state     state NOT NULL,
    total     numeric(10, 2),
    weight    real,
    waited    interval,
    gift      boolean,
    placed_at timestamptz NOT NULL,
    "Odd ""name" text,
    tags      text[],
    details   jsonb
);
CREATE TABLE items (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL,
                    order_id bigint NOT NULL REFERENCES orders,
                    product_id bigint REFERENCES products, quantity int NOT NULL);
CREATE TABLE notes (id bigserial PRIMARY KEY, order_id bigint REFERENCES orders, body text);
CREATE TABLE visits (tenant_id int NOT NULL, day date, pages smallint, PRIMARY KEY (tenant_id, day))
PARTITION BY RANGE (day);
CREATE TABLE early_visits PARTITION OF visits FOR VALUES FROM (MINVALUE) TO ('2026-01-10');
CREATE TABLE late_visits PARTITION OF visits DEFAULT;

CREATE VIEW paid AS SELECT * FROM orders WHERE state = 'paid';
CREATE VIEW takings AS SELECT tenant_id, sum(total) AS total FROM paid GROUP BY 1;
CREATE FUNCTION doubled(n numeric) RETURNS numeric IMMUTABLE LANGUAGE sql RETURN n * 2;
CREATE FUNCTION order_count() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM orders';

INSERT INTO countries VALUES ('de', 'Germany'), ('fr', 'France'), ('it', 'Italy');
INSERT INTO users (name) SELECT 'user ' || n FROM generate_series(1, 7) n;
INSERT INTO migrations VALUES (1), (2);
INSERT INTO jobs VALUES (1, 'mail'), (1, 'mail'), (2, 'bill');
INSERT INTO tenants SELECT n, 'shop ' || n, (ARRAY['de', 'fr'])[n % 3] FROM generate_series(1, 7) n;
-- The last two are everybody's.
INSERT INTO products (tenant_id, title)
SELECT CASE WHEN n <= 6 THEN n END, 'product ' || n FROM generate_series(1, 8) n;
INSERT INTO orders (tenant_id, buyer, state, total, weight, waited, gift, placed_at, "Odd ""name",
                    tags, details)
SELECT 1 + n % 6, nullif(n % 7, 0), (enum_range(NULL::state))[1 + n % 7 % 3],
       nullif(n * 37 % 101, 3) / 4.0, n % 16 / 8.0, n % 11 * interval '5 hours',
       CASE WHEN n % 5 > 0 THEN n % 13 > 0 END, timestamptz '2026-01-01 UTC' + n * interval '7 hours',
       (ARRAY['', 'NULL', E'a\tb\nc\\', 'é, "q"', 'Zebra', 'apple'])[n % 7],
       ARRAY['t' || n % 3, 't' || n % 5], jsonb_build_object('size', n % 4)
FROM generate_series(1, 600) n;
INSERT INTO items (tenant_id, order_id, product_id, quantity)
SELECT tenant_id, id, (ARRAY[tenant_id, 7, 8])[n], 1 + (id + n) % 9
FROM orders, generate_series(1, id % 4) n ORDER BY id, n;
INSERT INTO notes (order_id, body) SELECT nullif(n * 7 % 50, 0), 'note ' || n FROM generate_series(1, 120) n;
INSERT INTO visits SELECT t, date '2026-01-01' + n, n * t % 17 FROM generate_series(1, 6) t, generate_series(0, 19) n;
ANALYZE;
