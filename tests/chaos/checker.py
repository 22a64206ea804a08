"""Judges a fleet by what its clients were told and what its databases hold."""

from collections.abc import Iterator
from typing import Any

from bench.lab.postgres import Database

from .clients import Clients, Ledger
from .fleet import BYSTANDERS, TENANTS, Fleet

ENTRIES = "SELECT token, id, turn FROM entries WHERE tenant_id = {0} ORDER BY turn"
NOTES = "SELECT n.token FROM notes n JOIN entries e ON e.id = entry_id WHERE tenant_id = {0}"
ARCHIVE = "SELECT id, body FROM archive WHERE tenant_id = {0} ORDER BY id"
# With the place and version of each row, which show even a write that changed no value.
VERSIONS = "SELECT ctid, xmin::text, id FROM archive WHERE tenant_id = {0} ORDER BY id"
INDEXES = "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1"

LEAKED_OBJECTS = """
SELECT 'slot ' || slot_name FROM pg_replication_slots
UNION ALL SELECT 'publication ' || pubname FROM pg_publication
UNION ALL SELECT 'prepared transaction ' || gid FROM pg_prepared_xacts
UNION ALL SELECT format('guard %s of tenant %s', state, tenant) FROM pgreshard.guards
          WHERE state NOT IN ('open', 'away')
UNION ALL SELECT 'a note of no entry' FROM notes WHERE entry_id NOT IN (SELECT id FROM entries)
"""
PRESENT = ("SELECT tenant_id FROM accounts UNION SELECT tenant_id FROM entries "
           "UNION SELECT tenant_id FROM archive")


class Checker:
    """Made before the first fault, when it notes what must not change."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._archives = {tenant: fleet.shards[shard].direct.rows(ARCHIVE.format(tenant))
                          for tenant, shard in fleet.routes().items()}
        self._bystanders = self._bystander_rows()
        self._indexes = fleet.shards["main"].direct.rows(INDEXES)
        assert all(self._archives[tenant] for tenant in TENANTS)

    def violations(self, clients: Clients) -> Iterator[str]:
        """For a fleet at rest, with every move ended and cleaned up."""
        yield from (f"two writers: {seen}" for seen in clients.two_writers[:1])
        yield from (f"a pin did not hold: {seen}" for seen in clients.pin_violations[:1])
        yield from self.find_violations(clients)
        yield from self._find_leaked_objects(self._fleet.routes())
        ids = [entry for ledger in clients.ledgers.values()
               for entry, _ in ledger.acknowledged.values()]
        if len(set(ids)) < len(ids):
            yield "an id was given out twice"

    def find_violations(self, clients: Clients, but: int | None = None) -> Iterator[str]:
        """To the owner's rows of each tenant but one, and to the bystanders."""
        routes = self._fleet.routes()
        for tenant in TENANTS:
            if tenant != but:
                owner = self._fleet.shards[routes[tenant]].direct
                yield from self.find_ledger_mismatches(
                    tenant, clients.ledgers.get(tenant, Ledger()), owner)
        yield from self._find_bystander_errors(clients)

    def find_ledger_mismatches(self, tenant: int, ledger: Ledger, shard: Database) -> Iterator[str]:
        """What keeps the rows on `shard` from being the tenant's whole history."""
        rows = shard.rows(ENTRIES.format(tenant))
        stored = {token: (entry, turn) for token, entry, turn in rows}
        told = ledger.in_doubt | ledger.acknowledged
        turns = [turn for _, turn in ledger.acknowledged.values()]
        found = {
            "acknowledged writes are lost": sorted(ledger.acknowledged.keys() - stored.keys())[:5],
            "writes are doubled": len(rows) - len(stored),
            "writes are changed, or were never committed":
                [token for token in stored if stored[token] != told.get(token)][:5],
            "two writers gave out the same turn": len(turns) - len(set(turns)),
            "the turns have a gap": [row[2] for row in rows] != list(range(1, len(rows) + 1)),
            "an update is lost": shard.rows(
                f"SELECT turns FROM accounts WHERE tenant_id = {tenant}") != [(len(rows),)],
            "the notes are wrong":
                shard.rows(NOTES.format(tenant)) != [row[:1] for row in rows[-1:]],
            "the archive has changed": shard.rows(ARCHIVE.format(tenant)) != self._archives[tenant],
        }
        yield from (f"tenant {tenant}: {what} ({which})" for what, which in found.items() if which)

    def _bystander_rows(self) -> dict[int, list[tuple[Any, ...]]]:
        return {tenant: self._fleet.shards[shard].direct.rows(VERSIONS.format(tenant))
                for tenant, shard in BYSTANDERS.items()}

    def _find_bystander_errors(self, clients: Clients) -> Iterator[str]:
        if self._bystander_rows() != self._bystanders:
            yield "a bystander's rows were written"
        for tenant in BYSTANDERS.keys() & clients.ledgers.keys():
            if {"RS001", "RS002"} & clients.ledgers[tenant].errors.keys():
                yield f"the fence refused bystander {tenant}"

    def _find_leaked_objects(self, routes: dict[int, str]) -> Iterator[str]:
        for name, node in self._fleet.shards.items():
            yield from (f"left on {name}: {what}" for what, in node.direct.rows(LEAKED_OBJECTS))
            yield from (f"left on {name}: rows of tenant {tenant}"
                        for tenant, in node.direct.rows(PRESENT) if routes[tenant] != name)
            if node.direct.rows(INDEXES) != self._indexes:
                yield f"{name} lacks an index"
