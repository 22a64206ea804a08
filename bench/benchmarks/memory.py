"""Peak memory of a whole move: the data, ten times the data, a 5-million-row transaction."""

from collections.abc import Iterator

from ..lab import orders
from ..lab.orders import LARGE_TENANT
from ..lab.results import Result, Sample
from ..lab.trials import Lab


def _move(lab: Lab, customers: int, transaction_rows: int = 0) -> Sample:
    with lab.shards(customers) as shards:
        lab.install(shards)
        if transaction_rows:
            lab.tool.run("move", LARGE_TENANT, "--to", "s1", "--until", "backfill")
            shards.source.run(f"""
                INSERT INTO order_items (tenant_id, order_id, sku, quantity, price)
                SELECT {LARGE_TENANT}, 1 + n % {shards.customers * 10}, 'bulk-' || n, 1, 1
                FROM generate_series(1, {lab.scaled(transaction_rows)}) n""")
        sample = lab.tool.timed("move", LARGE_TENANT, "--to", "s1")
        orders.require_same_rows(shards.source, shards.destination, [LARGE_TENANT])
        return sample


def run(lab: Lab) -> Iterator[Result]:
    yield Result("memory", [_move(lab, 100_000)])
    yield Result("memory, one transaction", [_move(lab, 100_000, transaction_rows=5_000_000)])
    yield Result("memory, ten times", [_move(lab, 1_000_000)])
