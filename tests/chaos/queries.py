"""A reporter that keeps running `pgreshard query`. An answer may fail, but must never be wrong."""

import itertools
import json
import subprocess
import threading
from collections import Counter
from collections.abc import Iterator
from typing import Any

from bench.lab.postgres import OWNER
from bench.lab.system import Failure
from bench.lab.tool import BINARY, CONFIG_FILE, Tool

from .clients import Clients
from .fleet import CONFIG, MOVERS, COMMAND_TIMEOUT, TENANTS, Fleet

# Each tenant's rows come from one snapshot, so its counts must agree with each other.
REPORT = """
SELECT tenant_id, turns, coalesce(entries, 0) AS entries, coalesce(notes, 0) AS notes, archived
FROM (SELECT tenant_id, sum(turns) AS turns FROM accounts GROUP BY 1) a
LEFT JOIN (SELECT tenant_id, count(*) AS entries FROM entries GROUP BY 1) e USING (tenant_id)
LEFT JOIN (SELECT tenant_id, count(*) AS archived FROM {archive} GROUP BY 1) r USING (tenant_id)
LEFT JOIN (SELECT tenant_id, count(*) AS notes FROM notes JOIN entries ON id = entry_id
           GROUP BY 1) n USING (tenant_id)
WHERE {which}
"""
ARCHIVED = 300
UNFINISHED = 3
# A query that waits for a frozen server is given up on, as its user would.
READER_TIMEOUT = 20.0


def reports() -> Iterator[tuple[str, list[int]]]:
    """Each of the three ways in turn, with the tenants that the answer must show."""
    everybody = f"tenant_id IN (SELECT unnest(ARRAY{list(TENANTS)}))"
    for tenant in itertools.cycle(MOVERS):
        for archive in ("archive", "(TABLE archive) everything"):
            yield REPORT.format(archive=archive, which=everybody), sorted(TENANTS)
        yield (f"SELECT tenant_id, turns, (SELECT count(*) FROM entries WHERE tenant_id = {tenant})"
               f" AS entries FROM accounts WHERE tenant_id = {tenant}"), [tenant]


class Reporter:
    def __init__(self, fleet: Fleet, clients: Clients) -> None:
        self.outcomes: Counter[str] = Counter()
        self._fleet = fleet
        self._clients = clients
        self._tool = Tool(fleet.work_directory / "reporter")
        self._tool.directory.mkdir()
        self._reports = reports()
        self._wrong: list[str] = []
        self._stop = threading.Event()
        self._enable_fdw_views()
        self._thread = threading.Thread(target=self._report, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()

    def violations(self) -> list[str]:
        """For a fleet at rest, which must answer in each way."""
        self._thread.join()
        for _ in range(3):
            if not self._ask(COMMAND_TIMEOUT):
                self._wrong.append("a query failed on a fleet at rest")
        return self._wrong[:3]

    def _enable_fdw_views(self) -> None:
        home = self._fleet.shards["main"].direct
        home.run("CREATE EXTENSION postgres_fdw SCHEMA pgreshard",
                 f"GRANT USAGE ON FOREIGN DATA WRAPPER postgres_fdw TO {OWNER}")
        refused = self._query("SELECT count(*) FROM (TABLE accounts) everything", COMMAND_TIMEOUT)
        if "password_required" not in refused.stderr:
            raise Failure(f"the first query over the views said:\n{refused.stderr}")
        for server, in home.rows("SELECT srvname FROM pg_foreign_server"):
            home.run(f"ALTER USER MAPPING FOR {OWNER} SERVER {server} "
                     "OPTIONS (ADD password_required 'false')")

    def _report(self) -> None:
        while not self._stop.wait(0.5):
            self._ask(READER_TIMEOUT)

    def _query(self, sql: str, timeout: float) -> "subprocess.CompletedProcess[str]":
        # Past the proxies, whose traps are set for the commits of moves.
        self._tool.configure({name: node.direct for name, node in self._fleet.shards.items()},
                             CONFIG.format(directory=self._fleet.directory.direct.url(OWNER)))
        return subprocess.run([BINARY, "query", "--json", "-c", CONFIG_FILE, sql], text=True,
                              cwd=self._tool.directory, capture_output=True, timeout=timeout)

    def _ask(self, timeout: float) -> bool:
        sql, tenants = next(self._reports)
        acknowledged = {tenant: len(ledger.acknowledged)
                        for tenant, ledger in self._clients.ledgers.items()}
        try:
            done = self._query(sql, timeout)
        except subprocess.TimeoutExpired:
            done = subprocess.CompletedProcess(sql, UNFINISHED)
        if done.returncode == 0:
            self._wrong += find_query_errors(json.loads(done.stdout), tenants, acknowledged)
        elif done.returncode != UNFINISHED:
            self._wrong.append(f"a query exited with {done.returncode}: {done.stderr}")
        self.outcomes["queries that failed" if done.returncode else "answers checked"] += 1
        return done.returncode == 0


def find_query_errors(rows: list[dict[str, Any]], tenants: list[int],
                      acknowledged: dict[int, int]) -> Iterator[str]:
    if sorted(row["tenant_id"] for row in rows) != tenants:
        yield f"a query for tenants {tenants} answered {rows}"
    for row in rows:
        turns = row["turns"]
        right = {"tenant_id": row["tenant_id"], "turns": turns, "entries": turns,
                 "notes": min(turns, 1), "archived": ARCHIVED}
        if not row.items() <= right.items():
            yield f"a query doubled or lost rows: {row}"
        if turns < acknowledged.get(row["tenant_id"], 0):
            yield f"a query missed writes that were acknowledged before it began: {row}"
