"""./dev chaos: rounds of seeded faults, each judged by an independent checker."""

import argparse
import json
import math
import multiprocessing
import shutil
import signal
import sys
import time
from functools import partial

import psycopg2

from bench.lab.system import ROOT, Failure, create_temp_directory

from .planted_bugs import PLANTED_BUGS, is_caught
from .rounds import Counts, run_round

COMMANDS = ("move", "flip", "cutover", "rollback", "abort", "cleanup", "resume", "apply",
            "migrate")
MAX_ATTEMPTS_PER_BUG = 3  # a bug that needs a race does no find_violations in some runs
LONG_RUN = 1000  # faults


def check_planted_bugs() -> int:
    missed = 0
    for name, plant in PLANTED_BUGS.items():
        caught = any(is_caught(plant) for _ in range(MAX_ATTEMPTS_PER_BUG))
        missed += not caught
        print(f"{name}: {'caught' if caught else 'MISSED'} ({plant.verdict})", flush=True)
    return 1 if missed else 0


def check_round(faults: int, seed: int) -> tuple[int, str | None, Counts]:
    """The seed, what was wrong if anything, and the counts. Keeps the round's logs."""
    totals, wrong, kept = Counts(), None, ROOT / "build" / "chaos" / f"seed-{seed}"
    with create_temp_directory() as work_directory:
        try:
            run_round(seed, faults, work_directory, totals)
        except (Failure, psycopg2.Error) as failure:
            wrong = f"FAILED, with its logs in {kept}\n{failure}"
        (work_directory / "counts.json").write_text(json.dumps(vars(totals), indent=1))
        shutil.rmtree(kept, ignore_errors=True)
        shutil.copytree(work_directory, kept)
    return seed, wrong, totals


def main() -> int:
    parser = argparse.ArgumentParser("./dev chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=1000, help="how many at least")
    parser.add_argument("--per-round", type=int, default=50, help="faults between two verdicts")
    parser.add_argument("--seed", type=int, default=1, help="of the first round; each adds 1")
    parser.add_argument("--jobs", type=int, default=1, help="rounds at once")
    parser.add_argument("--plants", action="store_true",
                        help="instead, show that the checker catches planted bugs")
    options = parser.parse_args()
    if options.plants:
        return check_planted_bugs()

    totals, failed, began = Counts(), 0, time.monotonic()
    rounds = math.ceil(options.faults / options.per_round)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with multiprocessing.Pool(options.jobs) as pool:
        for seed, wrong, counted in pool.imap_unordered(
                partial(check_round, min(options.faults, options.per_round)),
                range(options.seed, options.seed + rounds)):
            failed += wrong is not None
            totals.faults += counted.faults
            totals.events += counted.events
            print(f"seed {seed}, {totals.faults.total()} faults so far: {wrong or 'sound'}",
                  flush=True)
        pool.close()
        pool.join()

    for counts in (totals.faults, totals.events):
        print("", *(f"{count:7} {name}" for name, count in sorted(counts.items())), sep="\n")
    print(f"\n{totals.faults.total()} faults in {time.monotonic() - began:.0f} s; "
          f"{failed} of {rounds} rounds failed")
    # A command that always refuses does no find_violations, and so would pass for sound.
    never = [name for name in COMMANDS if not totals.events[f"`{name}` commands that succeeded"]]
    if never and options.faults >= LONG_RUN:
        print(f"never succeeded: {', '.join(never)}")
        return 1
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
