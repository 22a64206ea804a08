"""Samples, and how they are summed up."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Sample:
    value: float
    peak_megabytes: float = 0


def timed(work: Callable[[], object]) -> Sample:
    began = time.monotonic()
    work()
    return Sample(time.monotonic() - began)


def _format_median(samples: Sequence[Sample]) -> float:
    return median(sample.value for sample in samples)


def _format_range(samples: Sequence[Sample], unit: str) -> str:
    values = [sample.value for sample in samples]
    digits = 2 if _format_median(samples) < 10 else 1 if _format_median(samples) < 100 else 0
    return f"{median(values):.{digits}f} {unit} ({min(values):.{digits}f}-{max(values):.{digits}f})"


@dataclass(frozen=True)
class Result:
    """Less is better. `target` is the least that the baseline divided by ours should come to."""
    name: str
    ours: Sequence[Sample]
    baseline: Sequence[Sample] = ()
    target: float | None = None
    unit: str = "s"

    def cells(self) -> list[str]:
        baseline = ratio = target = ""
        if self.baseline:
            times = _format_median(self.baseline) / _format_median(self.ours)
            baseline, ratio = _format_range(self.baseline, self.unit), f"{times:.2f}x"
            if self.target:
                target = f"{self.target:.3g}x {'met' if times >= self.target else 'missed'}"
        peak = max(sample.peak_megabytes for sample in self.ours)
        return [self.name, _format_range(self.ours, self.unit), baseline, ratio, target,
                f"{peak:.0f} MB" if peak else ""]


HEADINGS = ["Benchmark", "pgreshard", "Baseline", "Ratio", "Target", "Peak memory"]
_WIDTHS = [24, 24, 24, 7, 13, 11]


def format_table_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, _WIDTHS)) + " |"


def format_table_header() -> str:
    return format_table_row(HEADINGS) + "\n" + format_table_row(["-" * width for width in _WIDTHS])
