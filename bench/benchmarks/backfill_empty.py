"""The large tenant to an empty shard, indexes built, against a native subscription."""

from collections.abc import Iterator

from ..lab.backfill import compare_backfills
from ..lab.results import Result
from ..lab.trials import Lab


def run(lab: Lab) -> Iterator[Result]:
    return compare_backfills(lab, "backfill-empty", residents=[], target=2)
