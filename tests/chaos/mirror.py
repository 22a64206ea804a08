"""The reporting mirror, which must end up with each owner's rows once and never lose one."""

from collections.abc import Iterator

from .fleet import Fleet

TABLES = {
    "accounts": "SELECT tenant_id, a::text FROM accounts a",
    "entries": "SELECT tenant_id, e::text FROM entries e",
    "notes": "SELECT tenant_id, n::text FROM notes n LEFT JOIN entries e ON e.id = entry_id",
    "archive": "SELECT tenant_id, a::text FROM archive a",
    "prices": "SELECT tenant_id, p::text FROM prices p",
    "tariffs": "SELECT 0, t::text FROM tariffs t",
    "users": "SELECT 0, u::text FROM users u",
    "memberships": "SELECT tenant_id, m::text FROM memberships m",
}
# Nothing writes the archive, so a row of it that the mirror deletes, even to put it back, was lost
# to a cleanup. Such a row gets a new version.
VERSIONS = "SELECT id, xmin::text FROM archive ORDER BY id"


class MirrorChecker:
    """Made before the first fault, when it has the first copy made."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        fleet.require(*fleet.mirror_command, "--once")
        self._versions = fleet.reports.direct.rows(VERSIONS)

    def violations(self) -> Iterator[str]:
        """For a fleet at rest, with every move cleaned up. Stops the mirror."""
        fleet = self._fleet
        fleet.require(*fleet.mirror_command, "--once")
        for table, query in TABLES.items():
            owned = sorted({row for node in fleet.shards.values()
                            for row in node.direct.rows(query)})
            mirrored = sorted(fleet.reports.direct.rows(query), key=lambda row: (row[0] or 0, row))
            if mirrored != owned:
                yield (f"the mirror has {len(mirrored)} rows of {table}, and the shards "
                       f"{len(owned)}; these differ: {list(set(owned) ^ set(mirrored))[:3]}")
        if fleet.reports.direct.rows(VERSIONS) != self._versions:
            yield "the mirror wrote rows that never changed"
        if fleet.require("verify", codes=(0, 1)) != 0:
            yield "verify found a problem before the mirror was stopped"
        fleet.require("mirror", "--stop")
