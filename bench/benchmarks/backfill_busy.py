"""The large tenant to a shard that serves 200 others, against a native subscription."""

from collections.abc import Iterator

from ..lab.backfill import compare_backfills
from ..lab.orders import SMALL_TENANTS
from ..lab.results import Result
from ..lab.trials import Lab


def run(lab: Lab) -> Iterator[Result]:
    return compare_backfills(lab, "backfill-busy", SMALL_TENANTS[:lab.scaled(200)], target=1.5)
