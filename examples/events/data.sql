-- Customer 1 has more events than all the others together.
INSERT INTO customers SELECT n, 'Customer ' || n FROM generate_series(1, 5) n;
INSERT INTO event_types SELECT customer_id, unnest(ARRAY['view', 'purchase']) FROM customers;
INSERT INTO events (customer_id, user_id, type, happened_at)
SELECT customer_id, n % 500, CASE WHEN n % 7 = 0 THEN 'purchase' ELSE 'view' END,
       timestamp '2025-01-01' + n % 90 * interval '1 day'
FROM customers, generate_series(1, CASE customer_id WHEN 1 THEN 9000 ELSE 450 END) n;
ANALYZE customers, event_types, events;
