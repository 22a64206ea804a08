"""Catching up 100,000 checkouts, against a native subscription."""

from collections.abc import Iterator

from ..lab import floors, native, orders
from ..lab.orders import LARGE_TENANT
from ..lab.results import Result, Sample, timed
from ..lab.trials import Lab, Shards


def run(lab: Lab) -> Iterator[Result]:
    def write_backlog(shards: Shards) -> None:
        shards.settle()
        orders.run_checkouts(shards.source, shards.customers, lab.scaled(100_000))
        shards.source.run("VACUUM ANALYZE", "CHECKPOINT")

    def ours() -> Sample:
        with lab.shards() as shards:
            lab.install(shards)
            lab.tool.run("move", LARGE_TENANT, "--to", "s1", "--until", "backfill")
            write_backlog(shards)
            sample = lab.tool.timed("move", LARGE_TENANT, "--to", "s1", "--until", "replay")
            orders.require_same_rows(shards.source, shards.destination, [LARGE_TENANT])
            return sample

    def baseline() -> Sample:
        with lab.shards() as shards:
            orders.create_schema(shards.destination)
            with native.subscription(shards.source, shards.destination, LARGE_TENANT) as stream:
                def resume() -> None:
                    stream.set_enabled(True)
                    stream.catch_up(poll_interval=0.02)

                stream.set_enabled(False)
                write_backlog(shards)
                sample = timed(resume)
            orders.require_same_rows(shards.source, shards.destination, [LARGE_TENANT])
            return sample

    yield lab.compare("replay", ours, baseline, target=2)
    with lab.shards() as shards:
        alone = floors.replaying(lab, shards, lambda: write_backlog(shards))
    yield from floors.results("replay", **alone)
