-- An application whose functions name each other with no schema, in every place that can hold one.
CREATE SCHEMA "Util's";
GRANT USAGE ON SCHEMA "Util's" TO app;
SET search_path = public, "Util's";
CREATE FUNCTION "Util's".identity_of(n int) RETURNS int LANGUAGE sql IMMUTABLE RETURN n;
-- From 17 on, an index can be built only before these two get their bodies, below.
CREATE FUNCTION via_sql(n int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT n';
CREATE FUNCTION via_plpgsql(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN n; END';
CREATE FUNCTION is_store(kind text) RETURNS boolean LANGUAGE plpgsql
AS $$BEGIN RETURN identity_of(length(kind)) = 5; END$$;
CREATE DOMAIN rating AS int CHECK (via_plpgsql(VALUE) >= 0);

CREATE TABLE stores (
    id serial PRIMARY KEY, tenant_id int NOT NULL, lat float8, lon float8,
    stars rating DEFAULT via_sql(3), size int CHECK (via_sql(size) > 0),
    area int GENERATED ALWAYS AS (via_sql(size) * 2) STORED, kind regclass DEFAULT 'stores');
CREATE INDEX ON stores USING gist (ll_to_earth(lat, lon));
CREATE UNIQUE INDEX stores_code ON stores (via_sql(size));
CREATE STATISTICS stores_sizes ON (via_sql(size)) FROM stores;

CREATE TABLE visits (id serial PRIMARY KEY, store_id int NOT NULL REFERENCES stores, minutes int);
CREATE INDEX visits_minutes ON visits (via_plpgsql(minutes)) WHERE via_sql(minutes) > 1;

CREATE TABLE notes (id serial PRIMARY KEY, kind text, subject_id int, body text);

CREATE TABLE readings (tenant_id int NOT NULL, level int NOT NULL) PARTITION BY RANGE (via_sql(level));
CREATE TABLE low_readings PARTITION OF readings FOR VALUES FROM (0) TO (10);
CREATE TABLE high_readings PARTITION OF readings DEFAULT;
ALTER TABLE low_readings REPLICA IDENTITY FULL;
ALTER TABLE high_readings REPLICA IDENTITY FULL;

CREATE TABLE audit (store_id int);
CREATE FUNCTION record_store() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN INSERT INTO audit VALUES (coalesce(NEW.id, OLD.id)); RETURN NULL; END';
CREATE TRIGGER record_store AFTER INSERT OR UPDATE OR DELETE ON stores
FOR EACH ROW EXECUTE FUNCTION record_store();
ALTER TABLE stores ENABLE ALWAYS TRIGGER record_store;

INSERT INTO stores (id, tenant_id, lat, lon, size) SELECT n, 2 - n % 2, n, n, n FROM generate_series(1, 4) n;
INSERT INTO visits SELECT n, 1 + (n % 20 = 0)::int, n FROM generate_series(1, 12000) n;
INSERT INTO notes VALUES (1, 'store', 1, ''), (2, 'store', 2, ''), (3, 'nothing', 1, '');
INSERT INTO readings VALUES (1, 1), (1, 11), (2, 2);
ANALYZE stores, visits;

CREATE OR REPLACE FUNCTION via_sql(n int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT identity_of(n)';
CREATE OR REPLACE FUNCTION via_plpgsql(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE
AS 'BEGIN RETURN identity_of(n); END';
