-- Summarizes a sample of references from tenants' rows to one table. It gives the number of: rows
-- that are referenced; those that several tenants reference; tenants; transactions that wrote both
-- ends of a reference; and transactions that wrote a referenced row after some referencing one.
-- Unlike the write counters, xmin survives a reset of the statistics and exists on a standby.
WITH sample(target, tenant, target_xmin, referrer_xmin) AS MATERIALIZED ({})
SELECT count(DISTINCT target),
       (SELECT count(*) FROM (SELECT FROM sample GROUP BY target HAVING count(DISTINCT tenant) > 1) shared),
       count(DISTINCT tenant),
       count(DISTINCT target_xmin::text) FILTER (WHERE target_xmin = referrer_xmin),
       count(DISTINCT target_xmin::text)
           FILTER (WHERE age(target_xmin) < (SELECT max(age(referrer_xmin)) FROM sample))
FROM sample
