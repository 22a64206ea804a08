"""The order system of bench/workload: its data, its load, and checks that use only plain SQL."""

import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from .postgres import APP, OWNER, Database
from .system import ROOT, Failure, Word, background, require, run, wait_until

WORKLOAD = ROOT / "bench" / "workload"
TABLES = ("tenants", "customers", "orders", "order_items")  # parents first
LARGE_TENANT = 1
SMALL_TENANTS = range(2, 1002)
SMALL_CUSTOMERS = 20

CONFIG = """\
tenant: {table: tenants, column: tenant_id}
accept: {unique_per_shard: [tenants_name_key]}
"""


def create_schema(database: Database) -> None:
    database.psql("--file", WORKLOAD / "schema.sql", role=OWNER)
    database.run(f"GRANT SELECT, INSERT, UPDATE, DELETE ON {', '.join(TABLES)} TO {APP}")


def load(database: Database, customers: int) -> None:
    """The large tenant gets `customers` customers, and 41 rows for each."""
    create_schema(database)
    database.psql("--set", f"whale={customers}", "--file", WORKLOAD / "data.sql")


def among(tenants: Sequence[int]) -> str:
    return f"tenant_id IN ({', '.join(map(str, tenants))})"


def fingerprint(database: Database, where: str | Mapping[str, str]) -> list[tuple[int, ...]]:
    """For each table, the number of rows and a sum of the hashes of their text."""
    conditions = dict.fromkeys(TABLES, where) if isinstance(where, str) else where
    with database.session() as session:
        return [session.rows(f"SELECT count(*), sum(hashtextextended(t::text, 0)) FROM {table} t "
                             f"WHERE {condition}")[0] for table, condition in conditions.items()]


def require_same_rows(source: Database, destination: Database, tenants: Sequence[int]) -> None:
    original = fingerprint(source, among(tenants))
    require(all(count for count, _ in original), "the source has rows in every table")
    require(fingerprint(destination, among(tenants)) == original, "the copy equals the source")
    indexes = "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1"
    require(destination.rows(indexes) == source.rows(indexes), "the copy has every index")


def count_checkout_rows(database: Database, tenant: int, customers: int) -> tuple[float, ...]:
    """How many checkouts the new orders, the new items and the balances each bear witness to."""
    loaded, own = customers * 10, among([tenant])
    return tuple(map(float, database.rows(f"""
        SELECT (SELECT count(*) - {loaded} FROM orders WHERE {own}),
               (SELECT count(*) / 3.0 - {loaded} FROM order_items WHERE {own}),
               (SELECT coalesce(sum(balance), 0) / 30 FROM customers WHERE {own})
        """)[0]))


def _pgbench(database: Database, tenant: int, customers: int, clients: int) -> list[Word]:
    return ["pgbench", "--no-vacuum", "--file", WORKLOAD / "checkout.pgbench", "--client", clients,
            "-D", f"first={tenant}", "-D", f"last={tenant}", "-D", f"customers={customers}",
            database.url(APP)]


def run_checkouts(database: Database, customers: int, count: int,
                  tenant: int = LARGE_TENANT) -> int:
    """Makes about `count` checkouts for one tenant, at full speed. Returns how many."""
    clients = 4
    each = max(1, count // clients)
    run(*_pgbench(database, tenant, customers, clients), "--transactions", each,
        environment={"PGOPTIONS": "-c synchronous_commit=off"})
    return each * clients


@dataclass(frozen=True)
class Checkout:
    """An acknowledged transaction as its client saw it, in seconds since 1970."""
    began: float
    ended: float


@dataclass
class CheckoutLoad:
    """`checkouts` is filled in when the load has stopped."""
    checkouts: list[Checkout] = field(default_factory=list)

    def get_max_stall(self, began: float = 0, ended: float = float("inf")) -> float:
        return max(each.ended - each.began for each in self.checkouts
                   if each.ended >= began and each.began <= ended)


@contextmanager
def shoppers(database: Database, tenant: int, customers: int, rate: int, clients: int,
             directory: Path) -> Iterator[CheckoutLoad]:
    """pgbench at `rate` checkouts a second. It retries nothing, so any error is a failure."""
    result, log = CheckoutLoad(), directory / f"pgbench-{tenant}.log"
    latencies = directory / f"latencies-{tenant}"
    # pgbench takes SIGALRM for the end of its time, finishes its transactions, and reports.
    with background(*_pgbench(database, tenant, customers, clients), "--rate", rate, "--time=86400",
                    "--progress=1", "--log", "--log-prefix", latencies, log=log,
                    stop=signal.SIGALRM) as process:
        wait_until(lambda: "progress" in log.read_text() or process.poll() is not None, "pgbench")
        yield result
    if process.returncode != 0 or "number of failed transactions: 0 " not in log.read_text():
        raise Failure(f"the clients of tenant {tenant} saw errors:\n{log.read_text()}")
    for line in Path(f"{latencies}.{process.pid}").read_text().splitlines():
        _, _, latency, _, seconds, microseconds, lag = map(int, line.split())
        ended = seconds + microseconds / 1e6
        result.checkouts.append(Checkout(ended - (latency - lag) / 1e6, ended))
