"""How evenly plan spreads the data, with a large tenant of 2,000 customers, over three shards."""

from collections import Counter
from collections.abc import Iterator

from ..lab import orders
from ..lab.results import Result, Sample
from ..lab.system import require
from ..lab.trials import Lab

_BYTES_OF_TENANTS = """
    SELECT tenant_id::text, sum(size) FROM (
        SELECT tenant_id, pg_column_size(t) FROM customers t UNION ALL
        SELECT tenant_id, pg_column_size(t) FROM orders t UNION ALL
        SELECT tenant_id, pg_column_size(t) FROM order_items t) rows(tenant_id, size)
    GROUP BY 1"""


def run(lab: Lab) -> Iterator[Result]:
    with lab.shards(full_size=2000) as shards, lab.destination.database() as third:
        lab.tool.configure({"main": shards.source, "s1": shards.destination, "s2": third},
                           orders.CONFIG)
        planned = {tenant: move["to"]
                   for move in lab.tool.json("plan")["moves"] for tenant in move["tenants"]}
        held: Counter[str] = Counter()
        for tenant, size in shards.source.rows(_BYTES_OF_TENANTS):
            held[planned.get(tenant, "main")] += int(size)
    excess = max(held.values()) / (held.total() / 3) - 1
    require(excess <= 0.1, "the fullest shard is within 10% of the mean")
    yield Result("balance, over the mean", [Sample(100 * excess)], unit="%")
