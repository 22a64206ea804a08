-- One query on each line, over shop.sql. Each has one right answer, order included.
-- A line that names a way says how the queries below it must be answered.

-- way: two steps
SELECT * FROM orders ORDER BY id
SELECT count(*) FROM orders;
TABLE notes ORDER BY id
SELECT * FROM products ORDER BY id
SELECT p.title, sum(quantity) FROM items i JOIN products p ON p.id = i.product_id GROUP BY 1 ORDER BY 1
SELECT * FROM jobs ORDER BY id
SELECT count(*), count(total), sum(total), avg(total), min(total), max(placed_at), sum(id), avg(id), avg(weight), sum(weight), avg(waited), bool_and(gift), bool_or(gift), bit_or(id), min("Odd ""name"), max(state) FROM orders
SELECT count(*), sum(total), avg(total), max(id) FROM orders WHERE total < 0
SELECT 'all' AS kind, count(*) FROM orders WHERE total < 0 GROUP BY 1
SELECT sum(quantity) / 7, sum(quantity) / count(*), avg(quantity), count(*) / 7 FROM items
SELECT state, count(*) FILTER (WHERE gift), avg(total) FILTER (WHERE id > 590), sum((gift IS NULL)::int) FROM orders GROUP BY state HAVING count(*) > 171 OR min(id) = 2 ORDER BY 2 DESC, state
SELECT to_char(date_trunc('month', placed_at), 'YYYY-MM') AS month, sum(total) FROM orders GROUP BY date_trunc('month', placed_at) ORDER BY 1
SELECT extract(hour FROM placed_at AT TIME ZONE 'Asia/Tokyo') h, placed_at::date - date '2026-01-01' > 50 AS late, count(*) FROM orders GROUP BY 1, 2 ORDER BY 1, 2
SELECT state, count(DISTINCT buyer), count(DISTINCT total::int) FILTER (WHERE gift), string_agg(DISTINCT tags[1], '/' ORDER BY tags[1]), count(*) FROM orders GROUP BY 1 ORDER BY 1
SELECT state, gift, grouping(state, gift), count(*) FROM orders GROUP BY ROLLUP (state, gift) ORDER BY 3, 1, 2
SELECT state, gift, count(*) FROM orders WHERE total < 0 GROUP BY GROUPING SETS ((state, gift), ())
SELECT state, sum(total) / sum(sum(total)) OVER (), rank() OVER w FROM orders GROUP BY 1 WINDOW w AS (ORDER BY count(*)) ORDER BY 1
SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY total), stddev(total), array_agg(id ORDER BY id) FILTER (WHERE id < 9) FROM orders
SELECT DISTINCT details ->> 'size' AS size, gift FROM orders ORDER BY 1, 2 LIMIT 7
SELECT DISTINCT ON (buyer) buyer, id FROM orders ORDER BY buyer, total DESC, id LIMIT 5
SELECT id, total FROM orders ORDER BY total DESC NULLS LAST, id LIMIT 7 OFFSET 20
SELECT id AS total, total AS id FROM orders WHERE (total, id) > (10, 300) ORDER BY id, total LIMIT 9
SELECT total FROM orders ORDER BY total FETCH FIRST 8 ROWS WITH TIES
SELECT id FROM orders ORDER BY id LIMIT 2 + 3 OFFSET 590
SELECT id, count(*) OVER (), lag(id) OVER (ORDER BY id) FROM orders ORDER BY id DESC LIMIT 3
SELECT id, generate_series(1, id % 3 - 1) FROM orders ORDER BY 1, 2 LIMIT 30
SELECT unnest(tags), count(*) FROM orders GROUP BY 1 ORDER BY 1
SELECT 1 FROM orders LIMIT 2
SELECT "Odd ""name", doubled(total), -(-id), NOT (gift AND id > 3) IS TRUE, (id + 1) * 2, CASE state WHEN 'new' THEN 'it''s \' END, nullif(id, 4) FROM orders WHERE "Odd ""name" NOT LIKE 'Z%' AND id BETWEEN 2 AND 40 AND buyer IS DISTINCT FROM 2 AND id NOT IN (8, 9) ORDER BY "Odd ""name" COLLATE "C" DESC, id
SELECT t.tenant_id, t.name, c.name, count(o.id) FROM tenants t LEFT JOIN orders o USING (tenant_id) LEFT JOIN countries c ON c.code = t.country GROUP BY t.tenant_id, c.name ORDER BY 1
SELECT o.state, sum(i.quantity * o.total) FROM orders o, items i WHERE i.order_id = o.id GROUP BY 1 ORDER BY 1
SELECT o.tenant_id, count(*), count(o.id) FROM notes n LEFT JOIN orders o ON o.id = n.order_id GROUP BY 1 ORDER BY 1
SELECT n.body FROM orders o JOIN notes n ON n.order_id = o.id WHERE o.tenant_id = 2 ORDER BY n.id
SELECT day, sum(pages), (SELECT count(*) FROM late_visits) FROM (SELECT day, max(pages) pages FROM visits GROUP BY 1) v GROUP BY 1 ORDER BY 1
WITH t AS (SELECT tenant_id, count(*) n FROM items GROUP BY 1) SELECT * FROM t WHERE n > (SELECT min(n) FROM t) ORDER BY 1
SELECT count(*) FROM orders UNION ALL (SELECT id FROM items ORDER BY id DESC LIMIT 2) ORDER BY 1
SELECT tenant_id, count(*) FROM orders WHERE tenant_id IN (1, 3, 4) GROUP BY 1 ORDER BY 1
SELECT count(*) FROM orders WHERE tenant_id = 2 OR id < 50
SELECT count(*) FROM orders WHERE tenant_id <> 2 AND tenant_id % 2 = 1

-- way: one shard
SELECT 1 AS a, 'x' AS a, NULL; -- and no table
SELECT * FROM countries ORDER BY code
SELECT * FROM takings WHERE tenant_id = 3
SELECT o.id, row_to_json(o), (SELECT count(*) FROM items i WHERE i.tenant_id = 2 AND i.order_id = o.id) FROM orders o WHERE o.tenant_id = '2' ORDER BY 1 LIMIT 4
SELECT count(*) FROM orders WHERE tenant_id = 4 AND id NOT IN (SELECT order_id FROM items WHERE tenant_id = 4)
SELECT sum(pages) FROM visits v JOIN tenants t USING (tenant_id) WHERE t.tenant_id = 5
SELECT count(*) FROM orders WHERE tenant_id = 999

-- way: views
SELECT * FROM users ORDER BY id
SELECT * FROM migrations ORDER BY 1
SELECT * FROM takings ORDER BY 1
SELECT u.name, count(*) FROM orders o JOIN users u ON u.id = o.buyer GROUP BY u.id ORDER BY 1
SELECT count(*) FROM orders a JOIN orders b ON a.total = b.total AND a.tenant_id < b.tenant_id
SELECT count(*) FROM orders a JOIN orders b ON a.total = b.total WHERE a.tenant_id = 2
SELECT count(*), count(i.id) FROM orders o LEFT JOIN items i ON i.order_id = o.id OR i.id = 1 WHERE o.id < 30
SELECT c.code, count(t.name) FROM countries c LEFT JOIN tenants t ON t.country = c.code GROUP BY 1 ORDER BY 1
SELECT count(*) FROM ONLY orders FULL JOIN notes ON notes.order_id = orders.id
SELECT id, to_json(o) FROM orders o WHERE total > (SELECT avg(total) FROM orders) AND EXISTS (SELECT FROM notes n WHERE n.order_id = o.id) ORDER BY id
SELECT t.name, l.id FROM tenants t, LATERAL (SELECT id FROM orders o WHERE o.tenant_id = t.tenant_id ORDER BY id LIMIT 2) l ORDER BY 1, 2
SELECT count(*) FROM orders o(tenant_id, id) WHERE tenant_id = 2
WITH RECURSIVE orders(n) AS (SELECT 1::bigint UNION SELECT id FROM orders, public.orders o WHERE o.id = n * 2) SELECT * FROM orders ORDER BY 1
SELECT tenant_id FROM tenants EXCEPT SELECT tenant_id FROM early_visits
SELECT count(*) FROM (SELECT ROW(state, gift) FROM orders GROUP BY 1) kinds
