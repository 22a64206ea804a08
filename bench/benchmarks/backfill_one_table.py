"""A tenant with nine tenths of its bytes in one table, against a native subscription."""

import time
from collections.abc import Callable, Iterator

from ..lab import native, orders
from ..lab.postgres import Database
from ..lab.results import Result, Sample
from ..lab.shapes import Shape, copy_schema, from_file
from ..lab.system import require
from ..lab.trials import Lab

SHAPE = Shape(from_file("one_table"))
OWN_ROWS = {table: SHAPE.own_rows(table) for table in ("devices", "events")}


def run(lab: Lab) -> Iterator[Result]:
    def ours(source: Database, destination: Database) -> Sample:
        lab.tool.configure({"main": source, "s1": destination}, SHAPE.config())
        lab.tool.run("install")
        return lab.tool.timed("move", SHAPE.tenant, "--to", "s1", "--until", "backfill")

    def baseline(source: Database, destination: Database) -> Sample:
        copy_schema(lab, source, destination)
        began = time.monotonic()
        with native.subscription(source, destination, SHAPE.tenant, ["tenants", *OWN_ROWS]):
            return Sample(time.monotonic() - began)

    def measure(backfill: Callable[[Database, Database], Sample]) -> Sample:
        with lab.source.database(template) as source, lab.destination.database() as destination:
            sample = backfill(source, destination)
            require(orders.fingerprint(destination, OWN_ROWS) == original,
                    "the copy equals the source")
            return sample

    with lab.source.database() as template:
        SHAPE.load(template, lab.scaled(3_000_000, least=3000))
        original = orders.fingerprint(template, OWN_ROWS)
        yield lab.compare("backfill-one-table", lambda: measure(ours), lambda: measure(baseline), 2)
