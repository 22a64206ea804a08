"""The application: writers that remember what was acknowledged, and a witness."""

import itertools
import json
import random
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

import psycopg2
from psycopg2.errorcodes import SERIALIZATION_FAILURE

from bench.lab.postgres import APP, Database, Session
from bench.lab.system import Failure, wait_until

from .fleet import MOVERS, COMMAND_TIMEOUT, Fleet

ISOLATIONS = ("READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE")

# A tenant's transactions number themselves from one row, so two writers would repeat a number.
WRITE = """
UPDATE accounts SET turns = turns + 1 WHERE tenant_id = {tenant};
DELETE FROM notes USING entries e, accounts a
WHERE entry_id = e.id AND e.tenant_id = {tenant} AND a.tenant_id = {tenant} AND turn = turns - 1;
WITH entry AS (
    INSERT INTO entries (tenant_id, turn, token)
    SELECT {tenant}, coalesce(max(turns), 0), '{token}' FROM accounts WHERE tenant_id = {tenant}
    RETURNING id, turn),
note AS (INSERT INTO notes SELECT id, '{token}' FROM entry)
SELECT id, turn FROM entry
"""
# In a whole copy the counter equals the number of entries, and only the last entry has a note.
READ = """
SELECT (SELECT turns FROM accounts WHERE tenant_id = {tenant}),
       (SELECT count(*) FROM entries WHERE tenant_id = {tenant}),
       (SELECT count(*) FROM notes JOIN entries e ON e.id = entry_id WHERE tenant_id = {tenant})
"""
FENCE_ERRORS = ("RS001", "RS002")


@dataclass
class Ledger:
    """One tenant's writes by their tokens, each with the id and the turn that it was given."""
    acknowledged: dict[str, tuple[int, int]] = field(default_factory=dict)
    in_doubt: dict[str, tuple[int, int]] = field(default_factory=dict)
    errors: Counter[str] = field(default_factory=Counter)
    min_turn: int = 0  # of an acknowledged write, so the owner is at this turn or a later one


class Clients:
    def __init__(self, fleet: Fleet, seed: int,
                 lingering: Sequence[float] = (0, 0, 0.02, 0.3),
                 isolations: Sequence[str] = ISOLATIONS) -> None:
        """A transaction stays open for one of `lingering` seconds, so that handoffs meet some."""
        self._lingering = lingering
        self._isolations = isolations
        self._offers = 0
        self.ledgers = {tenant: Ledger() for tenant in (*MOVERS, 7, 8)}
        self.two_writers: list[str] = []
        self.pin_violations: list[str] = []
        self._fleet = fleet
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._witness, daemon=True)]
        self.commits: dict[str, int] = {}
        for tenant, pooled in itertools.product(self.ledgers, (True, False)):
            name = f"{tenant}-{'pooled' if pooled else 'direct'}"
            self.commits[name] = 0
            self._threads.append(threading.Thread(
                target=self._write, args=[name, tenant, pooled, random.Random(f"{seed} {name}")],
                daemon=True))
        for tenant in MOVERS:
            name = f"{tenant}-pinned"
            self.commits[name] = 0
            self._threads.append(threading.Thread(
                target=self._use_pins, args=[name, tenant, random.Random(f"{seed} {name}")],
                daemon=True))
        for thread in self._threads:
            thread.start()

    def require_service(self) -> None:
        """Returns once every writer has had another transaction acknowledged."""
        before, deadline = dict(self.commits), time.monotonic() + COMMAND_TIMEOUT / 4
        while stuck := [name for name, commits in before.items() if self.commits[name] == commits]:
            if time.monotonic() > deadline:
                raise Failure(f"these clients cannot write: {', '.join(stuck)}")
            time.sleep(0.1)

    def wait_for_witness(self) -> None:
        """Returns once the witness has tried every tenant."""
        enough = self._offers + len(MOVERS) + 1
        wait_until(lambda: self._offers >= enough, "the witness")

    def write_once(self, tenant: int, shard: Database) -> None:
        with shard.session(APP) as session:
            session.run("BEGIN")
            self._commit(session, tenant, f"{tenant}-last", random.Random(0))

    def find_accepting_shards(self, tenant: int) -> list[str]:
        with ExitStack() as stack:
            shards = self._offer(tenant, {name: stack.enter_context(node.direct.session(APP))
                                          for name, node in self._fleet.shards.items()})
        return shards

    def stop(self) -> None:
        self._stop.set()

    def join(self) -> None:
        for thread in self._threads:
            thread.join()

    def _write(self, name: str, tenant: int, pooled: bool, rng: random.Random) -> None:
        ledger, shard, session = self.ledgers[tenant], "s1" if tenant == 8 else "main", None
        for number in itertools.count():
            if self._stop.wait(rng.uniform(0.02, 0.7)):
                return
            address = (self._fleet.pooler.address.alias(tenant) if pooled
                       else self._fleet.shards[shard].direct)
            try:
                session = session or Session(address.url(APP))
                session.run(f"BEGIN ISOLATION LEVEL {rng.choice(self._isolations)}")
                self._commit(session, tenant, f"{name}-{number}", rng)
                self.commits[name] += 1
            except psycopg2.Error as error:
                ledger.errors[error.pgcode or "connection"] += 1
                if error.pgcode == "RS001":
                    shard = json.loads(error.diag.message_detail or "")["shard"]
                if session:
                    session.close()
                session = None

    def _use_pins(self, name: str, tenant: int, rng: random.Random) -> None:
        """Begins each transaction on a random shard, as a client with a stale route would."""
        for number in itertools.count():
            if self._stop.wait(rng.uniform(0.02, 0.7)):
                return
            is_read = rng.random() < 0.3
            shard = rng.choice(list(self._fleet.shards))
            for _ in self._fleet.shards:
                try:
                    self._run_pinned(shard, tenant, None if is_read else f"{name}-{number}", rng)
                    self.commits[name] += not is_read
                    break
                except psycopg2.Error as error:
                    self.ledgers[tenant].errors[error.pgcode or "connection"] += 1
                    if error.pgcode != "RS001":
                        break
                    shard = json.loads(error.diag.message_detail or "")["shard"]

    def _run_pinned(self, shard: str, tenant: int, token: str | None, rng: random.Random) -> None:
        """Writes `token`. Without one it only reads, which a flipped copy may serve with a lag."""
        min_turn = self.ledgers[tenant].min_turn if token else 0
        with self._fleet.shards[shard].direct.session(APP) as session:
            session.run(f"BEGIN ISOLATION LEVEL {rng.choice(self._isolations)}; "
                        f"SELECT pgreshard.{'pin_tenant' if token else 'pin_reads'}('{tenant}')")
            self._stop.wait(rng.choice(self._lingering))
            [(turn, entry_count, note_count)] = session.rows(READ.format(tenant=tenant))
            if turn != entry_count or turn < min_turn or note_count != min(turn, 1):
                self.pin_violations.append(
                    f"tenant {tenant} on {shard} read turn {turn}, {entry_count} entries and "
                    f"{note_count} notes, after turn {min_turn} was acknowledged")
            try:
                if token:
                    self._commit(session, tenant, token, rng)
            except psycopg2.Error as error:
                if error.pgcode in FENCE_ERRORS:
                    self.pin_violations.append(f"tenant {tenant} on {shard} got {error.pgcode}")
                raise

    def _commit(self, session: Session, tenant: int, token: str, rng: random.Random) -> None:
        ledger = self.ledgers[tenant]
        [(entry, turn)] = session.rows(WRITE.format(tenant=tenant, token=token))
        self._stop.wait(rng.choice(self._lingering))
        ledger.in_doubt[token] = (entry, turn)
        try:
            session.run("COMMIT")
        except psycopg2.Error as error:
            if error.pgcode == SERIALIZATION_FAILURE:
                del ledger.in_doubt[token]
            raise
        ledger.acknowledged[token] = ledger.in_doubt.pop(token)
        ledger.min_turn = turn

    def _witness(self) -> None:
        """Offers one tenant's write to every shard at once, and takes it back."""
        while not self._stop.is_set():
            with ExitStack() as stack, suppress(psycopg2.Error):
                sessions = {name: stack.enter_context(node.direct.session(APP))
                            for name, node in self._fleet.shards.items() if node.primary.is_up()}
                while not self._stop.wait(0.1) and len(sessions) > 1:
                    self._offer(MOVERS[self._offers % len(MOVERS)], sessions)
                    self._offers += 1
                    if len(sessions) < len(self._fleet.shards):
                        break
            self._stop.wait(0.2)

    def _offer(self, tenant: int, sessions: dict[str, Session]) -> list[str]:
        accepting = []
        for name, session in sessions.items():
            try:
                session.run(f"BEGIN; INSERT INTO archive (tenant_id, body) VALUES ({tenant}, '')")
                accepting.append(name)
            except psycopg2.Error as error:
                if error.pgcode not in FENCE_ERRORS:
                    raise
        # Success here shows that all of these transactions were open at one instant.
        for session in sessions.values():
            session.run("ROLLBACK")
        if len(accepting) > 1:
            self.two_writers.append(f"tenant {tenant} on {' and '.join(accepting)}")
        return accepting
