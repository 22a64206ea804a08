"""The p99 latency of another tenant's checkouts while the large tenant is copied."""

import time
from collections.abc import Callable, Iterator
from statistics import quantiles

from ..lab import native, orders
from ..lab.orders import LARGE_TENANT, SMALL_CUSTOMERS, SMALL_TENANTS
from ..lab.results import Result, Sample
from ..lab.trials import Lab, Shards


def _compute_p99(lab: Lab, shards: Shards, work: Callable[[], object]) -> Sample:
    shards.settle()
    with orders.shoppers(shards.source, SMALL_TENANTS[0], SMALL_CUSTOMERS, 200, 4,
                         lab.directory) as shoppers:
        began = time.time()
        work()
        ended = time.time()
    waits = [each.ended - each.began for each in shoppers.checkouts if began <= each.began <= ended]
    return Sample(quantiles(waits, n=100)[-1] * 1000)


def run(lab: Lab) -> Iterator[Result]:
    def idle() -> Sample:
        with lab.shards(25_000) as shards:
            return _compute_p99(lab, shards, lambda: time.sleep(4))

    def moving(throttle: str) -> Sample:
        with lab.shards(25_000) as shards:
            lab.install(shards, throttle)
            return _compute_p99(
                lab, shards, lambda: lab.tool.run("move", LARGE_TENANT, "--to", "s1"))

    def subscribing() -> Sample:
        def copy_and_compare() -> None:
            with native.subscription(shards.source, shards.destination, LARGE_TENANT):
                native.compare(shards.source, shards.destination, [LARGE_TENANT])

        with lab.shards(25_000) as shards:
            orders.create_schema(shards.destination)
            return _compute_p99(lab, shards, copy_and_compare)

    yield lab.repeat("bystander, no move", idle, "ms")
    yield lab.compare("bystander", lambda: moving(""), subscribing, target=2, unit="ms")
    yield lab.repeat("bystander, at 20MB/s", lambda: moving("throttle: {max_rate: 20MB/s}\n"), "ms")
