"""The schema and every tenant to an empty shard, against pgcopydb clone."""

from collections.abc import Iterator
from os import cpu_count

from ..lab import floors, orders, system
from ..lab.results import Result, Sample, timed
from ..lab.trials import Lab

TENANTS = [orders.LARGE_TENANT, *orders.SMALL_TENANTS]


def run(lab: Lab) -> Iterator[Result]:
    def ours() -> Sample:
        with lab.shards() as shards:
            shards.settle()
            install = lab.install(shards)
            move = lab.tool.timed("move", *TENANTS, "--to", "s1", "--until", "backfill")
            orders.require_same_rows(shards.source, shards.destination, TENANTS)
            return Sample(install.value + move.value, move.peak_megabytes)

    def baseline() -> Sample:
        jobs = cpu_count() or 1
        with lab.shards() as shards:
            shards.settle()
            # When it fails, pgcopydb ends its whole process group.
            sample = timed(lambda: system.run(
                "setsid", "--wait", "pgcopydb", "clone", "--source", shards.source.url(),
                "--target", shards.destination.url(), "--table-jobs", jobs, "--index-jobs", jobs,
                "--dir", lab.directory / f"pgcopydb-{shards.source.name}"))
            orders.require_same_rows(shards.source, shards.destination, TENANTS)
            return sample

    yield lab.compare("whole-database", ours, baseline, target=1.3)
    with lab.shards() as shards:
        orders.create_schema(shards.destination)
        alone = floors.copying(lab, shards, "true", drop_indexes=True)
    yield from floors.results("whole-database", **alone)
