"""One round: a new fleet, the faults, the runbook's commands, the checks, and a last failover."""

import random
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from bench.lab.system import Failure

from .checker import Checker
from .clients import Clients
from .failovers import ROLES, lose_commits
from .fleet import Fleet, create_fleet
from .mirror import MirrorChecker
from .queries import Reporter
from .splits import BucketWriters, merge_split_tenant, make_split_command
from .users import UserWriter
from .campaign import Campaign

UNREPAIRED_COPIES = """
SELECT DISTINCT tenant FROM pgreshard.seals WHERE sums ^@ 'reverse replication ended while'
"""
TENANTS_WITH_LOST_COMMITS = """
SELECT DISTINCT tenant FROM pgreshard.move_tenants
WHERE alarm LIKE '%has kept its WAL up to%' AND stage NOT IN ('done', 'aborted', 'rolled_back')
"""


@dataclass
class Counts:
    faults: Counter[str] = field(default_factory=Counter)
    events: Counter[str] = field(default_factory=Counter)


def run_round(seed: int, faults: int, work_directory: Path, totals: Counts) -> None:
    """Raises Failure on any violation. work_directory/history.log tells what happened."""
    rng = random.Random(seed)
    with (create_fleet(work_directory) as fleet,
          (work_directory / "history.log").open("w", buffering=1) as history):
        def note(text: str) -> None:
            history.write(f"{time.strftime('%T')} {text}\n")

        mirror = MirrorChecker(fleet)
        has_workers = seed % 3 > 0
        checker, clients = Checker(fleet), Clients(fleet, seed)
        campaign = Campaign(fleet, rng, note, has_workers)
        bucket_writers, reporter = BucketWriters(fleet, seed), Reporter(fleet, clients)
        users = UserWriter(fleet, seed)
        try:
            if seed % 2:  # so that a short round, too, strikes a tenant that is spread out
                fleet.require(*make_split_command(list(fleet.shards)))
            campaign.run_faults(faults, users.start if has_workers else lambda: None)
            note("calming down")
            campaign.stop_faults(users.require_streamed)
            note("tidying up")
            run_runbook(fleet, campaign, totals)
            clients.require_service()
        except Failure as failure:
            raise Failure("\n".join([*(f"two writers: {seen}" for seen in clients.two_writers[:1]),
                                     str(failure)])) from None
        finally:
            clients.stop()
            bucket_writers.stop()
            reporter.stop()
            users.stop()
            totals.faults += campaign.faults.counts
        clients.join()
        if found := [*mirror.violations(), *checker.violations(clients),
                     *bucket_writers.violations(), *reporter.violations(), *users.violations(),
                     *campaign.migrator.find_violations()]:
            raise Failure("\n".join(found))
        fleet.require("verify")
        fleet.require("status", "--check")
        count_events(fleet, clients, campaign, totals)
        totals.events["acknowledged writes to buckets"] += len(bucket_writers.acknowledged)
        totals.events += reporter.outcomes + users.counts
        outcome = lose_commits(fleet, ROLES[seed % len(ROLES)], rng, note, checker, clients)
        totals.faults["promote a standby that is behind"] += 1
        totals.events[f"failovers that lost commits: {outcome}"] += 1


def run_runbook(fleet: Fleet, campaign: Campaign, totals: Counts) -> None:
    """The runbook's commands must be enough, whatever came before."""
    fleet.require("resume", codes=(0, 1, 3))
    # Even a synchronous standby may lack the last marker, which pgreshard cannot tell from a write.
    if campaign.faults.counts["promote a standby"]:
        for tenant, in fleet.directory.direct.rows(TENANTS_WITH_LOST_COMMITS):
            fleet.require("verify", tenant, "--repair", codes=(0, 1, 3))
            totals.events["stops for a person after a failover that lost no write"] += 1
    fleet.require("install")  # so that cutovers need no worker
    fleet.require("resume")
    for tenant, in fleet.directory.direct.rows(
            "SELECT DISTINCT tenant FROM pgreshard.move_tenants WHERE NOT standby "
            "AND stage::text IN ('planned', 'backfill', 'replay', 'verify', 'flip', 'cutover')"):
        fleet.require("abort", tenant)
    fleet.require("cleanup", "--now", codes=(0, 1))
    # An old copy that has missed changes cannot be told from one that got a late write.
    for tenant, in fleet.directory.direct.rows(UNREPAIRED_COPIES):
        # With no worker, its audit can report stale parent rows. The cleanup below needs the seal.
        fleet.require("verify", tenant, "--reseal", codes=(0, 1))
        totals.events["reseals after reverse replication ended while it needed repair"] += 1
    fleet.require("cleanup", "--now")
    merge_split_tenant(fleet)


def count_events(fleet: Fleet, clients: Clients, campaign: Campaign, totals: Counts) -> None:
    totals.events["strikes at a named point"] += campaign.faults_at_failpoints
    for name, count in campaign.finished.items():
        totals.events[f"`{name}` commands that succeeded"] += count
    for stage, count in fleet.directory.direct.rows(
            "SELECT stage::text, count(*) FROM pgreshard.move_tenants "
            "WHERE NOT standby AND tenant <> '8' GROUP BY 1"):
        totals.events[f"tenants' moves that ended `{stage}`"] += count
    for count, in fleet.directory.direct.rows("SELECT count(DISTINCT wave) FROM pgreshard.moves"):
        totals.events["waves to two destinations"] += count
    for ledger in clients.ledgers.values():
        totals.events["acknowledged writes"] += len(ledger.acknowledged)
        totals.events["writes of unknown outcome"] += len(ledger.in_doubt)
