"""1,000 small tenants, verified and cut over, against one native subscription for each."""

from collections.abc import Iterator

from ..lab import native, orders
from ..lab.results import Result, Sample, timed
from ..lab.system import require
from ..lab.trials import Lab, Shards


def _subscribe_sequentially(shards: Shards, tenants: range) -> None:
    for tenant in tenants:
        with native.subscription(shards.source, shards.destination, tenant) as stream:
            native.compare(shards.source, shards.destination, [tenant])
            stream.catch_up(poll_interval=0.001)
            stream.copy_sequences()


def run(lab: Lab) -> Iterator[Result]:
    tenants = orders.SMALL_TENANTS[:lab.scaled(1000)]

    def ours() -> Sample:
        with lab.shards() as shards:
            lab.install(shards)
            shards.settle()
            sample = lab.tool.timed("move", *tenants, "--to", "s1")
            orders.require_same_rows(shards.source, shards.destination, tenants)
            routed = "SELECT count(*) FROM pgreshard.routes WHERE write_shard = 's1'"
            require(shards.source.value(routed) == len(tenants), "every tenant was cut over")
            return sample

    def baseline() -> Sample:
        """Times the first 50, and scales up."""
        some = tenants[:50]
        with lab.shards() as shards:
            orders.create_schema(shards.destination)
            shards.settle()
            sample = timed(lambda: _subscribe_sequentially(shards, some))
            orders.require_same_rows(shards.source, shards.destination, some)
            return Sample(sample.value * len(tenants) / len(some))

    yield lab.compare("wave", ours, baseline, target=25)
