"""Schema migrations with a backfill and a new reference row, deployed by `pgreshard migrate`."""

import time
from collections.abc import Iterator

from bench.lab.system import Word

from .fleet import TENANTS, Fleet

MIGRATE_FAILPOINTS = ("migrate-prepared", "migrate-shard-finished", "migrate-reconciled",
                      "migrate-resealed")
DEPLOY_INTERVAL = 15.0  # seconds from the end of one migration to the start of the next

# Like a migration tool, it skips a version that the ledger has.
MIGRATION = """
DO $$ BEGIN
    INSERT INTO schema_migrations VALUES ({version}) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        INSERT INTO tariffs (name) VALUES ('tariff {version}');
        ALTER TABLE prices ADD token_{version} uuid;
        UPDATE prices SET version = version + 1, token_{version} = gen_random_uuid(),
                          tariff_id = (SELECT id FROM tariffs WHERE name = 'tariff {version}');
        ALTER TABLE prices ALTER token_{version} SET NOT NULL;
        UPDATE accounts SET turns = turns;
    END IF;
END $$
"""
PRICES = "SELECT tenant_id, version, name FROM prices LEFT JOIN tariffs t ON t.id = tariff_id"
TARIFFS = "SELECT id, name FROM tariffs ORDER BY id"


class Migrator:
    """Repeats each migration's command until it has succeeded."""

    def __init__(self, fleet: Fleet) -> None:
        self.version = 0
        self.is_pending = False
        self._fleet = fleet
        self._next_deploy_time = 0.0

    def deploy_if_due(self) -> None:
        if not self.is_pending and time.monotonic() > self._next_deploy_time:
            self.version += 1
            self.is_pending = True

    def build_command(self) -> tuple[Word, ...]:
        script = self._fleet.work_directory / "migration.sql"
        script.write_text(MIGRATION.format(version=self.version))
        return ("migrate", "--", "psql", "-X1q", "-v", "ON_ERROR_STOP=1", "-f", script)

    def record_success(self) -> None:
        self.is_pending = False
        self._next_deploy_time = time.monotonic() + DEPLOY_INTERVAL

    def find_violations(self) -> Iterator[str]:
        """For a fleet at rest, with every move ended and cleaned up."""
        tariff = f"tariff {self.version}" if self.version else None
        shards = self._fleet.shards
        prices = sorted(row for node in shards.values() for row in node.direct.rows(PRICES))
        if prices != [(tenant, self.version, tariff) for tenant in sorted(TENANTS)]:
            yield f"not every tenant had each of {self.version} migrations once: {prices}"
        for name, node in shards.items():
            if node.direct.rows(TARIFFS) != shards["main"].direct.rows(TARIFFS):
                yield f"the tariffs on {name} differ from home's"
