"""A reference table of users, whose deletions cascade to the tenants' memberships."""

import itertools
import json
import random
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import psycopg2

from bench.lab.postgres import APP
from bench.lab.system import Failure

from .fleet import MOVERS, COMMAND_TIMEOUT, Fleet

USERS = "SELECT id, version FROM users ORDER BY id"
MEMBERSHIPS = "SELECT tenant_id, user_id FROM memberships"
DELETED = -1


class UserWriter:
    """Creates, updates and deletes users on home, and invites them on each tenant's shard."""

    def __init__(self, fleet: Fleet, seed: int) -> None:
        self.counts: Counter[str] = Counter()
        self._fleet = fleet
        self._rng = random.Random(f"{seed} users")
        # What each user may be: one version once a write is acknowledged, several while in doubt.
        self._versions: dict[int, set[int]] = {}
        self._acknowledged: set[tuple[int, int]] = set()  # memberships, as (tenant, user)
        self._attempted: set[tuple[int, int]] = set()
        self._missing_users: list[str] = []
        self._routes = dict.fromkeys(MOVERS, "main")
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._write, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()

    def require_streamed(self) -> None:
        """While the workers still run: every shard comes to have home's users."""
        self.stop()
        if self._thread.ident is None:
            return
        self._thread.join()
        home = self._fleet.shards["main"].direct
        for name, node in self._fleet.shards.items():
            position = home.value("SELECT pg_current_wal_lsn()")
            if not node.direct.value(
                    f"SELECT pgreshard.wait_for_reference('{position}', '{COMMAND_TIMEOUT} s')"):
                raise Failure(f"the reference stream to {name} does not catch up")
            retained = node.direct.rows("SELECT key[1]::int FROM pgreshard.unsynchronized_rows "
                                        "WHERE row_set = 'reference' AND is_retained")
            differing = set(node.direct.rows(USERS)) ^ set(home.rows(USERS))
            if unreported := [row for row in differing if row[:1] not in retained]:
                raise Failure(f"the stream left other users on {name}: {unreported[:5]}")

    def violations(self) -> Iterator[str]:
        """For a fleet at rest, with every move ended and cleaned up."""
        yield from self._missing_users[:1]
        home_rows = self._fleet.shards["main"].direct.rows(USERS)
        users = {user: version for user, version in home_rows}
        for user, versions in self._versions.items():
            if users.get(user, DELETED) not in versions:
                yield f"user {user} has version {users.get(user)}, and not one of {versions}"
        stored: list[tuple[int, int]] = []
        for name, node in self._fleet.shards.items():
            stored += [(tenant, user) for tenant, user in node.direct.rows(MEMBERSHIPS)]
            if node.direct.rows(USERS) != home_rows:
                yield f"the users on {name} differ from home's"
        found = {
            "are lost": [each for each in self._acknowledged - set(stored) if each[1] in users],
            "outlive their user": [each for each in stored if each[1] not in users],
            "were never written": sorted(set(stored) - self._attempted),
            "are doubled": [each for each, count in Counter(stored).items() if count > 1],
        }
        yield from (f"memberships {what}: {which[:5]}" for what, which in found.items() if which)

    def _write(self) -> None:
        for number in itertools.count(1):
            if self._stop.wait(self._rng.uniform(0.05, 0.3)):
                return
            existing = [user for user, versions in self._versions.items()
                        if DELETED not in versions]
            with suppress(psycopg2.Error):
                if len(existing) < 5 or self._rng.random() < 0.4:
                    self._create_user(number)
                elif self._rng.random() < 0.4:
                    user = self._rng.choice(existing)
                    self._write_user(user, number,
                                     f"UPDATE users SET version = {number} WHERE id = {user}")
                else:
                    user = self._rng.choice(existing)
                    self._write_user(user, DELETED, f"DELETE FROM users WHERE id = {user}")

    def _write_user(self, user: int, version: int, sql: str) -> str:
        """Returns home's position after the commit."""
        with self._fleet.shards["main"].direct.session(APP) as home:
            home.run(f"BEGIN; {sql}")
            self._versions.setdefault(user, {DELETED}).add(version)
            home.run("COMMIT")
            self._versions[user] = {version}
            self.counts[f"acknowledged {sql.split()[0]}s of users"] += 1
            return str(home.value("SELECT pg_current_wal_lsn()"))

    def _create_user(self, user: int) -> None:
        position = self._write_user(user, user, f"INSERT INTO users VALUES ({user}, {user})")
        for tenant in self._rng.sample(MOVERS, 3):
            shard = self._routes[tenant]
            try:
                with self._fleet.shards[shard].direct.session(APP) as session:
                    if session.value(f"SELECT pgreshard.wait_for_reference('{position}', '0.3 s')"):
                        self._attempted.add((tenant, user))
                        session.run("INSERT INTO memberships (tenant_id, user_id) "
                                    f"VALUES ({tenant}, {user})")
                        self._acknowledged.add((tenant, user))
                        self.counts["acknowledged memberships"] += 1
            except psycopg2.Error as error:
                if error.pgcode == "RS001":
                    self._routes[tenant] = json.loads(error.diag.message_detail or "")["shard"]
                elif error.pgcode == "23503":
                    self._missing_users.append(f"{shard} lacked user {user} after the wait")
