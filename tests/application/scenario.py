"""The steps in the life of examples/helpdesk, as an operator and its users take them."""

import shlex
import signal
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from bench.lab.postgres import OWNER
from bench.lab.system import Failure, Word, require, run
from bench.lab.tool import BINARY, CONFIG_FILE
from tests.clients.fleet import LocalFleet, wait_until

from .deployment import MANAGE, Deployment
from .traffic import Browser, Customer, Traffic, run_traffic

SLUGS = ("acme", "birch", "cobalt", "delta", "ember", "fjord")


class Scenario:
    """Prints each pgreshard command, and its output or both ends of it."""

    def __init__(self, stack: ExitStack) -> None:
        self._fleet = LocalFleet(stack, ["main", "s1", "s2"])
        self._config_file = self._fleet.work_directory / CONFIG_FILE
        self._deployment = Deployment(self._fleet)
        for target in (["auth"], ["sessions"], ["helpdesk", "0001"]):
            self._deployment.manage("migrate", *target, role=OWNER)
        stack.enter_context(self._deployment.serve())
        self.customers = [Customer(self._deployment.port, slug) for slug in SLUGS]
        for customer in self.customers * 2:
            list(customer.work_on_ticket())
        self._traffic: Traffic | None = None

    @contextmanager
    def run_traffic(self) -> Iterator[None]:
        with run_traffic(self.customers) as self._traffic:
            yield
        self._traffic = None

    @contextmanager
    def run_worker(self) -> Iterator[None]:
        print("\n$ pgreshard worker &")
        with self._fleet.run_in_background("worker"):
            yield

    def get_shard(self, customer: Customer) -> str:
        return str(self._fleet.shards["main"].value(
            f"SELECT write_shard FROM pgreshard.route('{customer.account_id}')"))

    def install(self) -> None:
        """The drafted configuration needs no edit."""
        urls = {name: shard.url(OWNER) for name, shard in self._fleet.shards.items()}
        self._run("init", "--source", urls["main"], "--tenant-table", "helpdesk_account",
                  "--shard", f"s1={urls['s1']}", "--shard", f"s2={urls['s2']}")
        self._run("check", "--sample-writes", "3s")
        self._run("install")
        self._deployment.deploy(list(self._fleet.shards))

    def plan_and_kill_apply(self) -> None:
        self._run("plan", "--exact", "--output", "plan.yaml")
        self._run("apply", "plan.yaml", failpoint="backfill-chunk:kill-host:3")

    def finish_apply(self) -> None:
        with ThreadPoolExecutor() as executor:
            nightly_job = executor.submit(self.run_nightly_job)
            self._run("apply", "plan.yaml")
            nightly_job.result()
        require(set(map(self.get_shard, self.customers)) == set(self._fleet.shards),
                "each shard has an account")

    def run_nightly_job(self) -> None:
        self._deployment.manage("log_open_tickets")
        for customer in self.customers:
            customer.nightly_run_count += 1

    def migrate_during_move(self) -> None:
        """The worker also replays the accounts of `apply` to their old copies meanwhile."""
        moving = self._find_customer("main")
        self._run("move", moving.account_id, "--to", "s2", "--until", "verify")
        self._run("migrate", "--", *MANAGE, "migrate")
        for customer in self.customers:
            customer.has_second_release = True
        while not all(customer.ratings for customer in self.customers):
            self._wait_for_requests()
        self._run("move", moving.account_id, "--to", "s2")
        require(self.get_shard(moving) == "s2", "the account has moved")

    def sign_up(self) -> None:
        """A new account, and a new member of an account on s1."""
        customer = Customer(self._deployment.port, "gale")
        customer.has_second_release = self.customers[0].has_second_release
        self.customers.append(customer)
        if self._traffic:
            self._traffic.add_customer(customer)
        host = self._find_customer("s1")
        host.invite("guest", "guest password")
        browser = Browser(self._deployment.port)
        browser.request("POST", "/login", {"username": "guest", "password": "guest password"})
        browser.request("GET", f"/accounts/{host.slug}/tickets/{min(list(host.tickets))}")

    def change_password(self) -> None:
        customer = self._find_customer("s2")
        customer.change_password("first", "second")
        browser = Browser(self._deployment.port)
        for password, status in (("first", 403), ("second", 200)):
            browser.request("POST", "/login", {"username": customer.username, "password": password},
                            expected_status=status)
        self._wait_for_requests()

    def roll_back(self) -> None:
        customer = self._find_customer("s1")
        self._run("rollback", customer.account_id)
        require(self.get_shard(customer) == "main", "the account is back on main")

    def clean_up(self) -> None:
        self._run("cleanup", "--now")
        self._run("verify")

    def restore_shard(self) -> None:
        """Replaces s1 by its dump. Precondition: no traffic, whose later writes it would lack."""
        dump, url = self._fleet.work_directory / "s1.dump", self._fleet.shards["s1"].url(OWNER)
        run("pg_dump", "--format=custom", "--file", dump, url)
        self._fleet.admin.run("DROP DATABASE s1 WITH (FORCE)")
        self._fleet.create_database("s1")
        run("pg_restore", "--exit-on-error", "--dbname", url, dump)
        self._run("resume")

    def retire_shard(self) -> None:
        self._run("plan", "--exact", "--drain", "s2", "--output", "drain.yaml")
        self._run("apply", "drain.yaml")
        self._run("cleanup", "--now")
        self._deployment.deploy(["main", "s1"])

    def drop_retired_shard(self) -> None:
        lines = self._config_file.read_text().splitlines(keepends=True)
        self._run("uninstall", "--shard", "s2", "--drop-fences")
        self._config_file.write_text("".join(line for line in lines
                                             if not line.startswith("  s2:")))
        self._run("install")
        self._fleet.admin.run("DROP DATABASE s2 WITH (FORCE)")
        del self._fleet.shards["s2"]

    def wait_until_healthy(self) -> None:
        """A worker that has just started does not stream the shared rows yet."""
        def is_healthy() -> bool:
            return subprocess.run([BINARY, "status", "--check", "-c", self._config_file],
                                  stdout=subprocess.DEVNULL).returncode == 0

        wait_until(is_healthy, "`status --check` to pass")
        self._run("verify")

    def require_intact(self) -> None:
        """Compares each ledger with its shard. Precondition: no traffic, and no old copies."""
        for customer in self.customers:
            customer.require_intact(self._fleet.shards[self.get_shard(customer)])
        tickets = [ticket for customer in self.customers for ticket in customer.tickets.values()]
        attachments = [attachment for ticket in tickets for attachment in ticket["attachments"]]
        expected_counts = {
            "ticket": len(tickets), "attachment": len(attachments),
            "comment": sum(len(subject["comments"]) for subject in tickets + attachments),
            "membership": sum(len(customer.members) for customer in self.customers),
            "activity": sum(len(customer.actions) + customer.nightly_run_count
                            for customer in self.customers)}
        for table, expected_count in expected_counts.items():
            ids = [row[0] for shard in self._fleet.shards.values()
                   for row in shard.rows(f"SELECT id FROM helpdesk_{table}")]
            require(len(ids) == len(set(ids)) == expected_count,
                    f"the shards have {expected_count} rows in helpdesk_{table}, with distinct ids")

    def _find_customer(self, shard: str) -> Customer:
        for customer in self.customers:
            if self.get_shard(customer) == shard:
                return customer
        raise Failure(f"shard {shard} has no account")

    def _run(self, *words: Word, failpoint: str = "") -> None:
        print(f"\n$ pgreshard {shlex.join(map(str, words))}", flush=True)
        lines = run(
            BINARY, *words, directory=self._fleet.work_directory,
            code=-signal.SIGKILL if failpoint else 0,
            environment={**self._deployment.environment, "PGUSER": OWNER,
                         "PGRESHARD_CONFIG": CONFIG_FILE, "PGRESHARD_FAILPOINT": failpoint}
        ).splitlines()
        if len(lines) > 12:
            lines[4:-4] = ["..."]
        print("Killed" if failpoint else "\n".join(lines), flush=True)
        self._wait_for_requests()

    def _wait_for_requests(self) -> None:
        if self._traffic:
            self._traffic.wait_for_requests()
