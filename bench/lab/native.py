"""The baseline: PostgreSQL's own logical replication, and plain SQL, used as an expert would."""

from collections.abc import Container, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from .orders import TABLES, among
from .postgres import Database, Session
from .system import require, wait_until


@dataclass(frozen=True)
class Subscription:
    source: Session
    destination: Session
    tenant: int

    def set_enabled(self, enabled: bool) -> None:
        self.destination.run(f"ALTER SUBSCRIPTION tenant {'ENABLE' if enabled else 'DISABLE'}")
        reading = "SELECT active FROM pg_replication_slots WHERE slot_name = 'tenant'"
        wait_until(lambda: self.source.value(reading) == enabled,
                   "the subscription", poll_interval=0.002)

    def catch_up(self, poll_interval: float) -> None:
        """Waits for a marker row, which arrives sooner than the report of an LSN."""
        own = among([self.tenant])
        mark = self.source.value(
            f"UPDATE tenants SET name = name || '.' WHERE {own} RETURNING name")
        wait_until(lambda: self.destination.value(f"SELECT name FROM tenants WHERE {own}") == mark,
                   "the subscription to catch up", poll_interval)

    def copy_sequences(self) -> None:
        values = self.source.rows("SELECT sequencename, last_value FROM pg_sequences")
        calls = (f"setval('{name}', {value})" for name, value in values)
        self.destination.run(f"SELECT {', '.join(calls)}")


@contextmanager
def subscription(source: Database, destination: Database, tenant: int,
                 names: Sequence[str] = TABLES,
                 unfiltered: Container[str] = ()) -> Iterator[Subscription]:
    """Enters once every table is copied and ready. A row filter cannot follow a join."""
    tables = ", ".join(table if table in unfiltered else f"{table} WHERE (tenant_id = {tenant})"
                       for table in names)
    ready = "SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"
    with source.session() as publisher, destination.session() as subscriber:
        publisher.run(f"CREATE PUBLICATION tenant FOR TABLE {tables}")
        subscriber.run(f"CREATE SUBSCRIPTION tenant CONNECTION '{source.url()}' "
                       "PUBLICATION tenant WITH (binary = true)")
        wait_until(lambda: subscriber.value(ready), "the subscription's copy")
        yield Subscription(publisher, subscriber, tenant)
        subscriber.run("DROP SUBSCRIPTION tenant")
        publisher.run("DROP PUBLICATION tenant")


def compare(source: Database, destination: Database, tenants: Sequence[int]) -> None:
    compare_rows(source, destination, dict.fromkeys(TABLES, among(tenants)))


def compare_rows(source: Database, destination: Database, conditions: Mapping[str, str]) -> None:
    """Hashes the text of every row, on both servers at once."""
    def hashes(database: Database) -> list[object]:
        with database.session() as session:
            return [session.rows(f"SELECT count(*), sum(hashtext(t::text)) FROM {table} t "
                                 f"WHERE {where}") for table, where in conditions.items()]

    with ThreadPoolExecutor() as pool:
        original, copy = pool.map(hashes, (source, destination))
    require(original == copy, "the hashes agree")
