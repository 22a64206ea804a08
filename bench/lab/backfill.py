"""The backfill of the large tenant, to a destination that already serves `residents`."""

import time
from collections.abc import Iterator, Sequence

from . import floors, native, orders
from .orders import LARGE_TENANT
from .results import Result, Sample
from .trials import Lab, Shards


def _load_existing_tenants(lab: Lab, shards: Shards, tenants: Sequence[int]) -> None:
    orders.create_schema(shards.destination)
    file = lab.directory / "rows"
    for table in orders.TABLES if tenants else ():
        shards.source.run(f"COPY (SELECT * FROM {table} WHERE {orders.among(tenants)}) TO '{file}'")
        shards.destination.run(f"COPY {table} FROM '{file}'")


def compare_backfills(lab: Lab, name: str, residents: Sequence[int],
                      target: float) -> Iterator[Result]:
    def ours() -> Sample:
        with lab.shards() as shards:
            lab.install(shards)
            if residents:
                lab.tool.run("move", *residents, "--to", "s1")
            shards.settle()
            sample = lab.tool.timed("move", LARGE_TENANT, "--to", "s1", "--until", "backfill")
            orders.require_same_rows(shards.source, shards.destination, [LARGE_TENANT])
            return sample

    def baseline() -> Sample:
        with lab.shards() as shards:
            _load_existing_tenants(lab, shards, residents)
            shards.settle()
            began = time.monotonic()
            with native.subscription(shards.source, shards.destination, LARGE_TENANT):
                sample = Sample(time.monotonic() - began)
            orders.require_same_rows(shards.source, shards.destination, [LARGE_TENANT])
            return sample

    yield lab.compare(name, ours, baseline, target)
    with lab.shards() as shards:
        _load_existing_tenants(lab, shards, residents)
        alone = floors.copying(lab, shards, orders.among([LARGE_TENANT]), not residents)
    yield from floors.results(name, **alone)
