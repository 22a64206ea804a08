"""One of the movers is also split and brought together, while its buckets are written."""

import itertools
import json
import random
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress

import psycopg2

from bench.lab.postgres import APP, Session
from bench.lab.system import Word

from .clients import ISOLATIONS
from .fleet import MOVERS, Fleet

SPLIT_TENANT = MOVERS[-1]
BUCKETS = 4
# One for each bucket.
BUCKET_KEYS = (2, 7, 3, 1)

VISIT = f"""
BEGIN ISOLATION LEVEL {{isolation}};
WITH visit AS (INSERT INTO visits (tenant_id, visitor, token)
               VALUES ({SPLIT_TENANT}, {{visitor}}, '{{token}}') RETURNING id)
INSERT INTO pages (tenant_id, visit_id) SELECT {SPLIT_TENANT}, id FROM visit
"""
SPLITS = "SELECT tenant FROM pgreshard.splits"
STORED = """
SELECT token, (SELECT count(*) FROM pages WHERE visit_id = v.id) FROM visits v
UNION ALL SELECT 'a page of no visit', 0 FROM pages WHERE visit_id NOT IN (SELECT id FROM visits)
"""


def make_split_command(shards: list[str]) -> tuple[Word, ...]:
    return ("split", SPLIT_TENANT, "--by", "visits.visitor", "--buckets", BUCKETS,
            "--to", ",".join(shards))


def choose_split_command(fleet: Fleet, rng: random.Random) -> tuple[Word, ...]:
    """Any of these may be refused, which is part of the test."""
    shards = list(fleet.shards)
    split = make_split_command(rng.sample(shards, rng.choice((2, 3))))
    if not fleet.directory.direct.rows(SPLITS):
        return split
    bucket = f"{SPLIT_TENANT}#{rng.randrange(BUCKETS)}"
    choices: list[tuple[Word, ...]] = [
        split, split, ("move", bucket, "--to", rng.choice(shards)),
        ("move", SPLIT_TENANT, "--to", rng.choice(shards)
         ), ("rollback", bucket), ("rollback", SPLIT_TENANT),
        ("abort", SPLIT_TENANT), ("cleanup", SPLIT_TENANT, "--now")]
    return rng.choice(choices)


def merge_split_tenant(fleet: Fleet) -> None:
    fleet.require("move", SPLIT_TENANT, "--to", fleet.routes()[SPLIT_TENANT])
    fleet.require("cleanup", "--now")


class BucketWriters:
    """Writers of the giant's buckets, and a witness that no bucket has two."""

    def __init__(self, fleet: Fleet, seed: int) -> None:
        self.acknowledged: set[str] = set()
        self._offered: set[str] = set()
        self._two_writers: list[str] = []
        self._fleet = fleet
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._witness, daemon=True), *(
            threading.Thread(target=self._write, daemon=True,
                             args=[visitor, random.Random(f"{seed} visitor {visitor}")])
            for visitor in BUCKET_KEYS)]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stop.set()

    def violations(self) -> Iterator[str]:
        """For a giant that has been brought together, once the writers have been stopped."""
        for thread in self._threads:
            thread.join()
        owner = self._fleet.routes()[SPLIT_TENANT]
        rows = self._fleet.shards[owner].direct.rows(STORED)
        stored = {token for token, _ in rows}
        found = {
            "has two writers": self._two_writers[:1],
            "took no write": not self.acknowledged,
            "lost acknowledged writes": sorted(self.acknowledged - stored)[:5],
            "doubled writes": len(rows) - len(stored),
            "has writes that were never committed": sorted(stored - self._offered)[:5],
            "has visits without exactly one page": [row for row in rows if row[1] != 1][:5],
            "left rows behind": [name for name, node in self._fleet.shards.items()
                                 if name != owner and node.direct.rows(STORED)],
            "is still there": self._fleet.directory.direct.rows(SPLITS),
        }
        yield from (f"the split {what} ({which})" for what, which in found.items() if which)

    def _write(self, visitor: int, rng: random.Random) -> None:
        shard = "main"
        for number in itertools.count():
            if self._stop.wait(rng.uniform(0.02, 0.7)):
                return
            token = f"{visitor}-{number}"
            try:
                with self._fleet.shards[shard].direct.session(APP) as session:
                    session.run(VISIT.format(isolation=rng.choice(ISOLATIONS), visitor=visitor,
                                             token=token))
                    self._stop.wait(rng.choice((0, 0, 0.02, 0.3)))
                    self._offered.add(token)
                    session.run("COMMIT")
                self.acknowledged.add(token)
            except psycopg2.Error as error:
                if error.pgcode == "RS001":
                    shard = json.loads(error.diag.message_detail or "")["shard"]
                elif error.pgcode == "23503":  # a foreign key is checked before the fence
                    shard = rng.choice(list(self._fleet.shards))

    def _witness(self) -> None:
        for visitor in itertools.cycle(BUCKET_KEYS):
            if self._stop.wait(0.3):
                return
            with ExitStack() as stack, suppress(psycopg2.Error):
                sessions = {name: stack.enter_context(node.direct.session(APP))
                            for name, node in self._fleet.shards.items() if node.primary.is_up()}
                accepting = [name for name, session in sessions.items()
                             if self._accepts(session, visitor)]
                # Success here shows that all of these transactions were open at one instant.
                for session in sessions.values():
                    session.run("ROLLBACK")
                if len(accepting) > 1:
                    self._two_writers.append(f"visitor {visitor} on {' and '.join(accepting)}")

    @staticmethod
    def _accepts(session: Session, visitor: int) -> bool:
        try:
            session.run(VISIT.format(isolation=ISOLATIONS[0], visitor=visitor, token="witness"))
        except psycopg2.Error as error:
            if error.pgcode not in ("RS001", "RS002", "23503"):
                raise
            return False
        return True
