"""What every client library must do. Each case has tenants of its own on one shared fleet."""

import argparse
import socket
import sys
import unittest
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path

from bench.lab.pooler import pooler
from bench.lab.postgres import APP, OWNER, Database
from bench.lab.system import Word
from tests.chaos.proxy import Proxy

from .drivers import INSTALLERS, DriverGroup, start_drivers
from .fleet import TIMEOUT, LocalFleet, wait_until
from .ledger import ISOLATION_LEVELS, Ledger

CONFIGURATION = """
tenant: {column: tenant_id}
tables:
  users: reference
  notes: {via: {table: documents, join: {document_id: id}}}
accept: {unique_per_shard: all}
move: {lanes: 1, max_pause: 60s, max_lag: 60s}
"""
QUOTED_TENANT = "o'k\\ \"é\" %s $1 ?"
SELECT_SHARD = "SELECT current_database()::text"


class ConformanceTest(unittest.TestCase):
    languages: list[str]
    fleet: LocalFleet
    commands: dict[str, list[Word]]
    unreachable_url: str

    @classmethod
    def setUpClass(cls) -> None:
        stack = cls.enterClassContext(ExitStack())
        cls.fleet = fleet = LocalFleet(stack, ["main", "s1", "s2"])
        fleet.shards["main"].run(Path(__file__).with_name("schema.sql").read_text(), role=OWNER)
        fleet.install(CONFIGURATION)
        fleet.tool.run("move", "moved", QUOTED_TENANT, "job-1", "--to", "s1")
        fleet.tool.run("move", "far", "--to", "s2")
        cls.commands = {}
        for language in cls.languages:
            (fleet.work_directory / language).mkdir()
            cls.commands[language] = INSTALLERS[language](fleet.work_directory / language)
        # A port that is bound and does not listen refuses connections.
        reserved = stack.enter_context(socket.socket())
        reserved.bind(("127.0.0.1", 0))
        cls.unreachable_url = Database(reserved.getsockname()[1], "none").url(APP)

    def get_urls(self, *shards: str) -> dict[str, str]:
        return {shard: self.fleet.shards[shard].url(APP) for shard in shards or self.fleet.shards}

    def start_drivers(self, **settings: object) -> AbstractContextManager[DriverGroup]:
        return start_drivers(self.commands, {
            "directory": self.fleet.directory.url(APP), "shards": self.get_urls(), "home": "main",
            "timeout": TIMEOUT / 2, "reference_timeout": TIMEOUT / 2, **settings})

    def expect_shard(self, drivers: DriverGroup, tenant: str, shard: str,
                     operation: str = "transaction", **fields: object) -> None:
        drivers.send(operation, tenant=tenant, statements=[SELECT_SHARD], **fields)
        drivers.expect_result([[[shard]]])

    def wait_until_blocked(self, drivers: DriverGroup, query_pattern: str) -> None:
        condition = f"state = 'active' AND query ~* '{query_pattern}'"
        wait_until(lambda: self.fleet.count_sessions(condition) == len(drivers), condition)

    @contextmanager
    def run_worker(self) -> Iterator[None]:
        with self.fleet.run_in_background("worker"):
            yield
        self.fleet.tool.run("install")  # so that later cutovers need no worker

    def test_transactions(self) -> None:
        insert = "INSERT INTO documents VALUES ('undone-{language}', 'moved')"
        with self.start_drivers() as drivers:
            for tenant, shard in (("home", "main"), ("unknown", "main"), ("moved", "s1"),
                                  ("far", "s2"), (QUOTED_TENANT, "s1")):
                drivers.wait_for_route(tenant, shard, shard)
                self.expect_shard(drivers, tenant, shard)
            for isolation in ISOLATION_LEVELS:
                drivers.send("transaction", tenant="moved", isolation=isolation,
                             statements=["SELECT current_setting('transaction_isolation')"])
                drivers.expect_result([[[isolation]]])
            drivers.send("transaction", tenant="moved", statements=[insert], fail=True)
            drivers.expect_error("application", calls=1)
            drivers.send("transaction", tenant="moved", statements=[insert, insert])
            drivers.expect_error("23505", calls=1)
            drivers.send("transaction", tenant="moved", statements=[insert], read_only=True)
            drivers.expect_error("25006", calls=1)
            drivers.send("read", tenant="moved", statements=[insert])
            drivers.expect_error("25006", calls=1)
            # A redirect that the callback causes, by another tenant's row, is not followed.
            drivers.send("transaction", tenant="moved",
                         statements=[insert, "INSERT INTO documents VALUES ('{language}', 'far')"])
            drivers.expect_error("RS001", calls=1)
            self.assertEqual(self.fleet.count_sessions("state ~ 'in transaction'"), 0)
            self.assertEqual(
                self.fleet.shards["s1"].rows("SELECT id FROM documents WHERE id ~ 'undone'"), [])

    def test_dead_connections_are_replaced(self) -> None:
        with self.start_drivers() as drivers:
            self.expect_shard(drivers, "moved", "s1")
            self.fleet.terminate_sessions("true")
            self.expect_shard(drivers, "moved", "s1")
            drivers.send("transaction", tenant="moved",
                         statements=["SELECT pg_terminate_backend(pg_backend_pid())::text"])
            for driver in drivers:
                response = driver.receive()
                self.assertEqual(("error" in response, response["calls"]), (True, 1), response)
            self.expect_shard(drivers, "moved", "s1")

    def test_unknown_and_unreachable_shards(self) -> None:
        with self.start_drivers(shards={**self.get_urls("main"), "s1": self.unreachable_url},
                                timeout=0.5) as drivers:
            drivers.wait_for_route("far", "s2", "s2")
            drivers.send("transaction", tenant="far", statements=[SELECT_SHARD])
            drivers.expect_error("unknown_shard", calls=0)
            drivers.send("for_each_shard", statements=[SELECT_SHARD])
            drivers.expect_error("unknown_shard", calls=0)
            drivers.send("transaction", tenant="moved", statements=[SELECT_SHARD])
            drivers.expect_error("timeout", calls=0)

    def test_moves_rollbacks_and_kills_lose_no_write(self) -> None:
        fleet = self.fleet
        with self.start_drivers() as drivers:
            ledger = Ledger(drivers, "live")
            with ledger.keep_writing():
                fleet.tool.run("move", "live", "--to", "s1")
                ledger.wait_for_writes()
                fleet.tool.run("rollback", "live")
                fleet.tool.run("cleanup", "live", "--now")
                # The watchdog process undoes the first attempt, and completes the second.
                for failpoint in ("cutover-closed", "cutover-routed"):
                    fleet.kill_at(failpoint, "move", "live", "--to", "s2")
                    ledger.wait_for_writes()
                fleet.tool.run("move", "live", "--to", "s2")
            ledger.require_intact(fleet.shards["s2"])

    def test_pin_waits_through_a_pause(self) -> None:
        with self.start_drivers() as drivers, self.start_drivers(timeout=0.5) as short_timeout:
            for group in (drivers, short_timeout):
                group.wait_for_route("moved", "s1", "s1")
            with self.fleet.freeze_at("cutover-closed", "move", "paused", "--to", "s1"):
                drivers.send("transaction", tenant="paused", statements=[SELECT_SHARD])
                self.wait_until_blocked(drivers, "BEGIN.*pin_tenant")  # in one round trip
                short_timeout.send("transaction", tenant="paused", statements=[SELECT_SHARD])
                short_timeout.expect_error("timeout", calls=0)
            drivers.expect_result([[["s1"]]])

    def test_stale_cache_is_redirected(self) -> None:
        """[H1] Unpinned, each of these statements succeeds on the old shard."""
        cases = {
            "UPDATE documents SET body = 'new' WHERE id = 'update-{language}' "
            "RETURNING body": "new",
            "DELETE FROM documents WHERE id = 'delete-{language}' RETURNING body": "old",
            "SELECT body FROM documents WHERE id = 'select-{language}'": "old",
            "INSERT INTO documents VALUES ('insert-{language}', 'stale', 'new') "
            "ON CONFLICT DO NOTHING RETURNING body": "new",
            "INSERT INTO notes VALUES ('select-{language}') "
            "RETURNING current_database()::text": "s1"}
        fleet = self.fleet
        for language in self.languages:
            fleet.shards["main"].run(f"INSERT INTO documents VALUES ('insert-{language}', 'stale')")
        fleet.tool.run("move", "stale", "--to", "s1")
        for language in self.languages:
            fleet.shards["s1"].run(
                f"DELETE FROM documents WHERE id = 'insert-{language}'",
                f"INSERT INTO documents SELECT verb || '-{language}', 'stale', 'old' "
                "FROM unnest('{update,delete,select}'::text[]) verb")
        for statement, expected in cases.items():
            with self.subTest(statement), self.start_drivers(
                    directory=self.unreachable_url) as drivers:
                drivers.wait_for_route("stale", "main", "main")
                drivers.send("transaction", tenant="stale", statements=[statement])
                drivers.expect_result([[[expected]]])
                drivers.wait_for_route("stale", "s1", "s1")

    def test_cache_reloads_after_a_directory_outage(self) -> None:
        with closing(Proxy(self.fleet.server.port)) as proxy, self.start_drivers(
                directory=Database(proxy.port, "directory").url(APP)) as drivers:
            drivers.wait_for_route("moved", "s1", "s1")
            # The connections stay open and deliver nothing, so only a heartbeat can notice.
            for link in list(proxy.links):
                link.stall()
            self.fleet.tool.run("move", "outage", "--to", "s1")
            self.expect_shard(drivers, "moved", "s1")
            drivers.wait_for_route("outage", "s1", "s1")
            self.fleet.terminate_sessions("datname = 'directory'")
            self.fleet.tool.run("rollback", "outage")
            drivers.wait_for_route("outage", "main", "main")

    def test_late_notification_does_not_lower_the_epoch(self) -> None:
        def notify(tenant: str, shard: str, epoch: int) -> str:
            return (f"SELECT pg_notify('pgreshard_routes', json_build_object('tenant', '{tenant}', "
                    f"'read', '{shard}', 'write', '{shard}', 'epoch', {epoch})::text)")

        with self.start_drivers() as drivers:
            drivers.wait_for_route("moved", "s1", "s1")
            self.fleet.directory.run(notify("moved", "main", 0), "NOTIFY pgreshard_routes, 'text'",
                                     notify("marker", "s2", 1))
            drivers.wait_for_route("marker", "s2", "s2")
            for driver in drivers:
                self.assertEqual(driver.call("route", tenant="moved")["result"]["write"], "s1")
            self.expect_shard(drivers, "marker", "main")

    def test_reads_follow_a_flip(self) -> None:
        with self.start_drivers() as drivers:
            self.fleet.tool.run("move", "flipped", "--to", "s1", "--until", "verify")
            self.expect_shard(drivers, "flipped", "main", "read")
            with self.fleet.run_in_background("flip", "flipped", "--follow"):
                drivers.wait_for_route("flipped", "s1", "main")
                self.expect_shard(drivers, "flipped", "s1", "read")
                self.expect_shard(drivers, "flipped", "main", read_only=True)
                with self.start_drivers(shards={**self.get_urls(),
                                                "s1": self.unreachable_url}) as without_s1:
                    without_s1.wait_for_route("flipped", "s1", "main")
                    self.expect_shard(without_s1, "flipped", "main", "read")
                # A socket that listens and never accepts leaves each connection unanswered.
                with socket.create_server(("127.0.0.1", 0)) as silent, self.start_drivers(shards={
                        **self.get_urls(), "s1": Database(silent.getsockname()[1], "s1").url(APP)
                }) as with_silent_s1:
                    with_silent_s1.wait_for_route("flipped", "s1", "main")
                    self.expect_shard(with_silent_s1, "flipped", "main", "read")
                    silent.close()
            # An expired lease sends no notification.
            self.fleet.shards["s1"].run("UPDATE pgreshard.read_leases SET read_until = now()")
            self.expect_shard(drivers, "flipped", "main", "read")
            self.fleet.tool.run("abort", "flipped")
            drivers.wait_for_route("flipped", "main", "main")

    def test_split_tenant_is_routed_by_key(self) -> None:
        with (self.start_drivers() as drivers,
              self.start_drivers(directory=self.unreachable_url) as stale_drivers):
            drivers.wait_for_route("moved", "s1", "s1")
            self.fleet.tool.run("split", "split", "--by", "events.user_id", "--to", "main,s1",
                                "--buckets", 2)
            owners = {key: self.fleet.directory.value(
                f"SELECT write_shard FROM pgreshard.route('split', '{key}')")
                for key in ("1", "2", "3", "4", "007", "08")}
            self.assertEqual(set(owners.values()), {"main", "s1"})
            for key, owner in owners.items():
                drivers.wait_for_route("split", owner, owner, key=key)
                self.expect_shard(stale_drivers, "split", owner, key=key)
                drivers.send("transaction", tenant="split", key=key, statements=[
                    f"INSERT INTO events VALUES ('split', {key}, '{{language}}')", SELECT_SHARD])
                drivers.expect_result([[], [[owner]]])
            self.expect_shard(drivers, "split", "main")
            job = {"query": "SELECT 'split'::text", "statements": [SELECT_SHARD]}
            for group in (drivers, stale_drivers):
                group.send("for_each_tenant", **job)
                group.expect_error("split_tenant", calls=0)
                group.send("for_each_tenant", base_only=True, **job)
                group.expect_result([["split", [[["main"]]]]])

    def test_jobs_visit_each_shard_and_each_tenant_once(self) -> None:
        with self.start_drivers() as drivers:
            drivers.send("for_each_shard", statements=[SELECT_SHARD])
            drivers.expect_result({shard: [[[shard]]] for shard in self.fleet.shards}, calls=3)
            # job-1 has an old copy on main, and job-2 moves while the job waits for it.
            with self.fleet.freeze_at("cutover-closed", "move", "job-2", "--to", "s2"):
                drivers.send(
                    "for_each_tenant",
                    query="SELECT tenant_id FROM documents WHERE tenant_id ~ '^job'",
                    statements=["INSERT INTO entries VALUES ('{tenant}', '{language}', 0) "
                                "RETURNING current_database()::text"])
                self.wait_until_blocked(drivers, "pin_tenant.*job-2")
            for driver in drivers:
                response = driver.receive()
                self.assertEqual(sorted(response.get("result", [])),
                                 [["job-1", [[["s1"]]]], ["job-2", [[["s2"]]]],
                                  ["job-3", [[["main"]]]]], response)

    def test_reference_rows_are_awaited(self) -> None:
        def insert_user(name: str) -> list[str]:
            return [f"INSERT INTO users VALUES ('{name}-{{language}}')"]

        def insert_membership(tenant: str, name: str) -> list[str]:
            return [f"INSERT INTO memberships VALUES ('{tenant}', '{name}-{{language}}')"]

        with self.start_drivers(reference_timeout=0.2) as drivers:  # no worker runs yet
            drivers.send("reference", tenant="moved", statements=insert_user("late"))
            drivers.expect_error("reference_timeout", calls=1)
            drivers.send("reference", statements=[*insert_user("global"), SELECT_SHARD])
            drivers.expect_result([[], [["main"]]])
            drivers.send("transaction", tenant="home", reference=insert_user("local"),
                         statements=insert_membership("home", "local"))
            drivers.expect_result([[]])
        with self.start_drivers() as drivers:
            drivers.send("transaction", tenant="moved", reference=insert_user("nested"),
                         statements=insert_membership("moved", "nested"))
            self.wait_until_blocked(drivers, "wait_for_reference")
            with self.run_worker():
                drivers.expect_result([[]])
                drivers.send("reference", tenant="far", statements=insert_user("first"))
                drivers.expect_result([[]])
                drivers.send("transaction", tenant="far",
                             statements=insert_membership("far", "first"))
                drivers.expect_result([[]])

    def test_transaction_pooler(self) -> None:
        with pooler(self.fleet.work_directory) as router:
            router.aliases.write_text("".join(
                f"{name} = host=127.0.0.1 port={shard.port} pool_size=1\n"
                for name, shard in self.fleet.shards.items()))
            router.console.run("RELOAD")
            with self.start_drivers(directory=self.unreachable_url, shards={
                    name: Database(router.port, name).url(APP)
                    for name in self.fleet.shards}) as drivers:
                for _ in range(8):  # enough for a driver to start preparing statements
                    self.expect_shard(drivers, "moved", "s1")
                drivers.send("read", tenant="moved", statements=[
                    "SELECT name FROM pg_settings WHERE source = 'session' AND name ~ 'timeout' "
                    "UNION ALL SELECT name FROM pg_prepared_statements"])
                drivers.expect_result([[]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to unittest.")
    parser.add_argument("--language", action="append", choices=INSTALLERS, help="default: all")
    arguments, unittest_arguments = parser.parse_known_args()
    ConformanceTest.languages = arguments.language or list(INSTALLERS)
    unittest.main(argv=[sys.argv[0], *unittest_arguments], verbosity=2)
