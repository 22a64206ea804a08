"""Server CPU for a checkout, and a connection's first write, against no fence."""

import random
import statistics
import time
from collections.abc import Iterator
from functools import partial

from ..lab import orders
from ..lab.postgres import APP
from ..lab.results import Result, Sample
from ..lab.system import require
from ..lab.trials import Lab, Shards

FIRST_WRITE = (f"UPDATE customers SET balance = balance "
               f"WHERE tenant_id = {orders.LARGE_TENANT} AND id = 1")


def _measure_checkout_cpu(lab: Lab, shards: Shards) -> Sample:
    shards.settle()
    before = lab.source.get_cpu_seconds()
    count = orders.run_checkouts(shards.source, shards.customers, lab.scaled(20_000, least=200))
    return Sample((lab.source.get_cpu_seconds() - before) / count * 1e6)


def _time_first_write(shards: Shards) -> float:
    with shards.source.session(APP) as session:
        began = time.perf_counter()
        session.run(f"BEGIN; {FIRST_WRITE}; ROLLBACK")
        return (time.perf_counter() - began) * 1000


def _measure_first_write_overhead(fenced: Shards, plain: Shards) -> Sample:
    return Sample(statistics.median(_time_first_write(fenced) - _time_first_write(plain)
                                    for _ in range(21)))


def _redirect_scattered_tenants(shards: Shards, count: int) -> None:
    """Leaves home's guards as `count` moves and their cleanups would."""
    tenants = random.Random(0).sample(range(10_000, 10_000_000), count)
    shards.source.run(f"SELECT pgreshard.set_guards(ARRAY{tenants}::text[], '{{none}}', 'away', "
                      "1, 's1', 1)")
    require(not shards.source.value(f"SELECT pgreshard.owns('{tenants[0]}')"),
            "tenants have moved away")


def run(lab: Lab) -> Iterator[Result]:
    for count in (1000, 40_000):
        with lab.shards() as fenced, lab.shards() as plain:
            lab.install(fenced)
            _redirect_scattered_tenants(fenced, count)
            yield lab.compare(f"fence, {count:,} tenants away",
                              partial(_measure_checkout_cpu, lab, fenced),
                              partial(_measure_checkout_cpu, lab, plain), 1 / 1.05, "us", rounds=7)
            yield lab.repeat(f"fence, added to a first write, {count:,} tenants away",
                             partial(_measure_first_write_overhead, fenced, plain), "ms")
