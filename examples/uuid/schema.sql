-- A metering service: UUID keys, a schema of its own, readings partitioned by month, and row-level
-- security that shows the application one organization at a time.
CREATE SCHEMA metering;
CREATE TYPE metering.device_state AS ENUM ('new', 'active', 'retired');

CREATE TABLE metering.units (
    symbol text PRIMARY KEY,
    name   text NOT NULL
);

CREATE TABLE metering.organizations (
    id   uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    name text NOT NULL
);

CREATE TABLE metering.devices (
    id              uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    organization_id uuid NOT NULL REFERENCES metering.organizations,
    unit            text NOT NULL REFERENCES metering.units,
    state           metering.device_state NOT NULL DEFAULT 'new',
    settings        jsonb NOT NULL DEFAULT '{}',
    UNIQUE (organization_id, id)
);

CREATE TABLE metering.readings (
    id              uuid NOT NULL DEFAULT gen_random_uuid(),
    organization_id uuid NOT NULL,
    device_id       uuid NOT NULL,
    taken_at        timestamptz NOT NULL,
    value           numeric NOT NULL,
    is_negative     boolean GENERATED ALWAYS AS (value < 0) STORED,
    PRIMARY KEY (id, taken_at),
    FOREIGN KEY (organization_id, device_id) REFERENCES metering.devices (organization_id, id)
) PARTITION BY RANGE (taken_at);
CREATE INDEX ON metering.readings (organization_id, device_id, taken_at);
CREATE TABLE metering.readings_2025_01 PARTITION OF metering.readings
    FOR VALUES FROM ('2025-01-01 00:00Z') TO ('2025-02-01 00:00Z');
CREATE TABLE metering.readings_2025_02 PARTITION OF metering.readings
    FOR VALUES FROM ('2025-02-01 00:00Z') TO ('2025-03-01 00:00Z');
CREATE TABLE metering.readings_later PARTITION OF metering.readings DEFAULT;

CREATE TABLE metering.alerts (
    id        uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    device_id uuid NOT NULL REFERENCES metering.devices ON DELETE CASCADE,
    during    tstzrange NOT NULL
);
CREATE INDEX ON metering.alerts (device_id);

ALTER TABLE metering.devices ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_rows ON metering.devices
    USING (organization_id = current_setting('app.organization')::uuid);
ALTER TABLE metering.readings ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_rows ON metering.readings
    USING (organization_id = current_setting('app.organization')::uuid);
