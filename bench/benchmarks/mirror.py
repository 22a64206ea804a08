"""Mirroring two shards into one database, against a native subscription to each."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ..lab import orders
from ..lab.orders import LARGE_TENANT, SMALL_CUSTOMERS, SMALL_TENANTS, TABLES
from ..lab.postgres import OWNER, Database
from ..lab.results import Result, Sample, timed
from ..lab.system import require, wait_until
from ..lab.trials import Lab, Shards

# The large tenant stays on home, and these move to the other shard.
MOVED = SMALL_TENANTS[:100]


def require_mirrored(shards: Shards, mirror: Database) -> None:
    moved = orders.among(MOVED)
    for shard, own in ((shards.source, f"NOT {moved}"), (shards.destination, moved)):
        original = orders.fingerprint(shard, "true")
        require(all(count for count, _ in original), "each shard has rows in every table")
        require(orders.fingerprint(mirror, own) == original, "the mirror equals the shards")


class Subscriptions:
    """They cannot follow a move, so none happens once they have begun."""

    def __init__(self, shards: Shards, mirror: Database, stack: ExitStack) -> None:
        self._shards = {"home": shards.source, "other": shards.destination}
        self._mirror = mirror
        self._stack = stack

    def copy(self) -> None:
        orders.create_schema(self._mirror)
        for name, shard in self._shards.items():
            # CREATE SUBSCRIPTION would hang if it made a slot on its own server.
            shard.run(f"CREATE PUBLICATION {name} FOR TABLE {', '.join(TABLES)}",
                      f"SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')")
            self._mirror.run(f"CREATE SUBSCRIPTION {name} CONNECTION '{shard.url()}' "
                             f"PUBLICATION {name} WITH (binary = true, create_slot = false)")
            self._stack.callback(self._mirror.run, f"DROP SUBSCRIPTION {name}")
        with self._mirror.session() as session:
            wait_until(lambda: session.value(
                "SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"), "the copies")

    def pause(self) -> None:
        self._mirror.run(*(f"ALTER SUBSCRIPTION {name} DISABLE" for name in self._shards))
        wait_until(lambda: not self._mirror.value("SELECT count(pid) FROM pg_stat_subscription"),
                   "the subscriptions to stop")

    def catch_up(self) -> None:
        """Waits for a marker row from each shard."""
        self._mirror.run(*(f"ALTER SUBSCRIPTION {name} ENABLE" for name in self._shards))
        for shard, tenant in zip(self._shards.values(), (LARGE_TENANT, MOVED[0])):
            shard.run(f"UPDATE tenants SET name = name || '.' WHERE tenant_id = {tenant}")
        with self._mirror.session() as session:
            wait_until(lambda: session.value("SELECT count(*) FROM tenants WHERE name LIKE '%.'")
                       == 2, "the subscriptions to catch up", 0.02)


def run(lab: Lab) -> Iterator[Result]:
    @contextmanager
    def fleet() -> Iterator[tuple[Shards, Database]]:
        with lab.shards() as shards, lab.destination.database() as mirror:
            lab.install(shards, "move: {hold: 0s}\n")
            lab.tool.run("move", *MOVED, "--to", "s1")
            shards.settle()
            yield shards, mirror

    def write_backlog(shards: Shards, mirror: Database) -> None:
        orders.run_checkouts(shards.source, shards.customers, lab.scaled(90_000))
        orders.run_checkouts(shards.destination, SMALL_CUSTOMERS, lab.scaled(10_000), MOVED[0])
        mirror.run("VACUUM ANALYZE")
        shards.settle()

    our_replays: list[Sample] = []
    native_replays: list[Sample] = []

    def ours() -> Sample:
        with fleet() as (shards, mirror):
            copy = lab.tool.timed("mirror", "--to", mirror.url(OWNER), "--once")
            write_backlog(shards, mirror)
            our_replays.append(lab.tool.timed("mirror", "--once"))
            require_mirrored(shards, mirror)
            lab.tool.run("mirror", "--stop")
            return copy

    def baseline() -> Sample:
        with fleet() as (shards, mirror), ExitStack() as stack:
            subscriptions = Subscriptions(shards, mirror, stack)
            copy = timed(subscriptions.copy)
            subscriptions.pause()
            write_backlog(shards, mirror)
            native_replays.append(timed(subscriptions.catch_up))
            require_mirrored(shards, mirror)
        return copy

    yield lab.compare("mirror-copy", ours, baseline)
    yield Result("mirror-replay", our_replays, native_replays)
