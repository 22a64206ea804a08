"""Comparing the large tenant, and naming one bad row, against hashing each row's text."""

from collections.abc import Iterator

from ..lab import floors, native
from ..lab.orders import LARGE_TENANT
from ..lab.results import Result, Sample, timed
from ..lab.system import require
from ..lab.trials import Lab, Shards


def _copy_and_compare(lab: Lab, shards: Shards, name: str) -> Result:
    def baseline() -> Sample:
        return timed(lambda: native.compare(shards.source, shards.destination, [LARGE_TENANT]))

    lab.install(shards)
    lab.tool.run("move", LARGE_TENANT, "--to", "s1", "--until", "replay")
    shards.settle()
    return lab.compare(name, lambda: lab.tool.timed("verify", LARGE_TENANT), baseline, 2)


def run(lab: Lab) -> Iterator[Result]:
    for name, customer_count in (("verify, a tenth", 10_000), ("verify, half", 50_000)):
        with lab.shards(customer_count) as shards:
            yield _copy_and_compare(lab, shards, name)
    with lab.shards() as shards:
        yield _copy_and_compare(lab, shards, "verify")
        counts = [f"SELECT count(tableoid) FROM {table} t WHERE tenant_id = {LARGE_TENANT}"
                  for table in floors.LARGEST_FIRST]
        yield from floors.results("verify", reading=Sample(sum(
            floors.run_concurrently(side, counts).value
            for side in (shards.source, shards.destination))))

        bad_row = shards.customers * 17
        shards.destination.run("SET session_replication_role = replica",
                               f"UPDATE order_items SET price = -1 WHERE id = {bad_row}")
        yield lab.repeat("verify, one bad row",
                         lambda: lab.tool.timed("verify", LARGE_TENANT, code=1))
        report = lab.tool.run("verify", LARGE_TENANT, code=1)
        require(str(bad_row) in report and "price" in report, "verify names the row and column")
