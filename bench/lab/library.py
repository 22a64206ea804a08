"""Checkouts through the Python client library, and the stall that they see at a cutover."""

import multiprocessing
import random
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg

from . import orders
from .orders import LARGE_TENANT, Checkout, CheckoutLoad
from .postgres import APP
from .results import Sample
from .system import ROOT, require, wait_until
from .trials import Lab, Shards

sys.path.insert(0, str(ROOT / "clients" / "python"))
from pgreshard import Fleet  # noqa: E402

CLIENT_COUNT = 8


def _create_fleet(shards: Shards) -> Fleet:
    urls = {"main": shards.source.url(APP), "s1": shards.destination.url(APP)}
    return Fleet(urls["main"], urls, min_size=1, max_size=1)


def _run_checkout(connection: psycopg.Connection[Any], customer_count: int) -> None:
    """The statements of workload/checkout.pgbench."""
    def execute(statement: str) -> Any:
        return connection.execute(statement.encode(), prepare=False)

    tenant, customer = LARGE_TENANT, random.randint(1, customer_count)
    execute(f"UPDATE customers SET balance = balance + 30 WHERE tenant_id = {tenant} "
            f"AND id = {customer}")
    order, = execute("INSERT INTO orders (tenant_id, customer_id, status, total) "
                     f"VALUES ({tenant}, {customer}, 'new', 30) RETURNING id").fetchone()
    execute("INSERT INTO order_items (tenant_id, order_id, sku, quantity, price) "
            f"SELECT {tenant}, {order}, 'sku-' || {customer} + g, 1, 10 "
            "FROM generate_series(1, 3) g")
    execute(f"UPDATE orders SET status = 'sent', total = total + 0.01 WHERE tenant_id = {tenant} "
            f"AND id = {random.randint(1, customer_count * 10)}")


def _run_client(shards: Shards, rate: float, running_file: Path) -> list[Checkout]:
    """Creates `running_file`, and stops once it is deleted. As with pgbench --rate, the starts
    are a Poisson process, and a latency excludes the time behind that schedule."""
    checkouts: list[Checkout] = []
    with _create_fleet(shards) as fleet:
        fleet.for_each_shard(lambda *_: None)  # waits for each pool's connection
        running_file.touch()
        next_start = time.time()
        while running_file.exists():
            next_start += random.expovariate(rate)
            time.sleep(max(0, next_start - time.time()))
            began = time.time()
            with fleet.transaction(LARGE_TENANT) as connection:
                _run_checkout(connection, shards.customers)
            checkouts.append(Checkout(began, time.time()))
    return checkouts


@contextmanager
def _run_clients(lab: Lab, shards: Shards) -> Iterator[CheckoutLoad]:
    """A process for each client, since threads would queue for the interpreter's lock."""
    load, rate = CheckoutLoad(), lab.scaled(1000, least=100) / CLIENT_COUNT
    files = [lab.directory / f"client-{index}" for index in range(CLIENT_COUNT)]
    with ProcessPoolExecutor(CLIENT_COUNT, multiprocessing.get_context("fork")) as executor:
        futures = {file: executor.submit(_run_client, shards, rate, file) for file in files}
        try:
            wait_until(lambda: all(file.exists() or futures[file].done() for file in files),
                       "the clients")
            time.sleep(1)
            yield load
        finally:
            for file in files:
                file.unlink(missing_ok=True)
        for future in futures.values():
            load.checkouts += future.result()


def measure_stall(lab: Lab) -> Sample:
    with lab.shards(10_000) as shards:
        lab.install(shards)
        lab.tool.run("move", LARGE_TENANT, "--to", "s1", "--until", "verify")
        shards.settle()
        with _run_clients(lab, shards) as load:
            began = time.time()
            lab.tool.run("cutover", LARGE_TENANT)
            ended = time.time()
            time.sleep(0.5)
        row_counts = orders.count_checkout_rows(shards.destination, LARGE_TENANT, shards.customers)
        require(set(row_counts) == {len(load.checkouts)}, "the owner has every checkout")
        return Sample(load.get_max_stall(began, ended) * 1000)
