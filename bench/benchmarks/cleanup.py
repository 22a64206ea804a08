"""Deleting the large tenant, safety checks included, against one DELETE for each table."""

from collections.abc import Callable, Iterator

from ..lab import floors, orders
from ..lab.orders import LARGE_TENANT
from ..lab.results import Result, Sample, timed
from ..lab.system import require
from ..lab.trials import Lab, Shards

OWN = f"tenant_id = {LARGE_TENANT}"


def _check_deleted(shards: Shards, delete: Callable[[], Sample]) -> Sample:
    others = orders.fingerprint(shards.source, f"NOT {OWN}")
    shards.settle()
    sample = delete()
    require(orders.fingerprint(shards.source, "true") == others, "just the other tenants remain")
    return sample


def run(lab: Lab) -> Iterator[Result]:
    def ours() -> Sample:
        with lab.shards() as shards:
            lab.install(shards)
            lab.tool.run("move", LARGE_TENANT, "--to", "s1")
            return _check_deleted(shards, lambda: lab.tool.timed("cleanup", LARGE_TENANT, "--now"))

    def baseline() -> Sample:
        deletes = [f"DELETE FROM {table} WHERE {OWN}" for table in reversed(orders.TABLES)]
        with lab.shards() as shards:
            return _check_deleted(shards, lambda: timed(lambda: shards.source.run(*deletes)))

    yield lab.compare("cleanup", ours, baseline, target=2)
    with lab.shards() as shards:
        statements = [f"DELETE FROM {table} WHERE {OWN}" for table in floors.LARGEST_FIRST]
        deleting = _check_deleted(
            shards, lambda: floors.run_concurrently(shards.source, statements))
    yield from floors.results("cleanup", deleting=deleting)
