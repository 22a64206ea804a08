"""The Python part of benchmarks/clients.py. Tenant 0 is on home, and tenant 1 has a route."""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psycopg

import pgreshard


def read_resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def measure_microseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1e6


def main() -> None:
    settings = json.loads(sys.argv[1])
    shards, query = settings["shards"], settings["query"]
    plain = psycopg.connect(shards["main"], autocommit=True, prepare_threshold=None)
    megabytes, started = read_resident_megabytes(), time.perf_counter()
    with plain, pgreshard.Fleet(shards["main"], shards) as fleet:
        while fleet.get_route(1).write_shard != "s1":
            time.sleep(0.002)
        cache = {"load_ms": (time.perf_counter() - started) * 1e3,
                 "cache_mb": read_resident_megabytes() - megabytes}

        def run_pinned() -> None:
            with fleet.transaction(0) as connection:
                connection.execute(query)

        def run_plain() -> None:
            with plain.transaction():
                plain.execute(query)

        pinned_times, plain_times = zip(*(
            (measure_microseconds(run_pinned), measure_microseconds(run_plain))
            for _ in range(settings["transaction_count"])))
    print(json.dumps({**cache, "pinned_us": statistics.median(pinned_times),
                      "plain_us": statistics.median(plain_times)}))


if __name__ == "__main__":
    main()
