"""The audit of a fleet of 1,000 tenants, half of them moved, with and without their old copies."""

from collections.abc import Iterator

from ..lab import orders
from ..lab.results import Result
from ..lab.system import require
from ..lab.trials import Lab


def run(lab: Lab) -> Iterator[Result]:
    moved = orders.SMALL_TENANTS[:lab.scaled(500)]
    with lab.shards(full_size=orders.SMALL_CUSTOMERS) as shards:
        lab.install(shards)
        lab.tool.run("move", *moved, "--to", "s1")
        shards.settle()
        yield lab.repeat("audit, with seals", lambda: lab.tool.timed("verify"))

        lab.tool.run("cleanup", "--now", *moved)
        shards.settle()
        yield lab.repeat("audit, at rest", lambda: lab.tool.timed("verify"))

        shards.source.run("SET session_replication_role = replica",
                          f"INSERT INTO tenants VALUES ({moved[0]}, 'stray')")
        report = lab.tool.run("verify", code=1)
        require(f"tenant {moved[0]} on main" in report, "the audit finds a stray row")
