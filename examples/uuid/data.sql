-- Three organizations, with ids that are easy to type.
INSERT INTO metering.units VALUES ('kWh', 'kilowatt hour'), ('m3', 'cubic metre');
INSERT INTO metering.organizations
SELECT ('00000000-0000-4000-8000-00000000000' || n)::uuid, 'Organization ' || n
FROM generate_series(1, 3) n;
INSERT INTO metering.devices (organization_id, unit, state, settings)
SELECT o.id, u.symbol, 'active', jsonb_build_object('interval', n)
FROM metering.organizations o, metering.units u, generate_series(1, 2) n;
INSERT INTO metering.readings (organization_id, device_id, taken_at, value)
SELECT organization_id, id, timestamptz '2025-01-01 00:00Z' + n * interval '1 day', (n - 5) * 1.25
FROM metering.devices, generate_series(0, 79) n;
INSERT INTO metering.alerts (device_id, during)
SELECT id, tstzrange('2025-01-01 00:00Z', '2025-01-06 00:00Z') FROM metering.devices;
