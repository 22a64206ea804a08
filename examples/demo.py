"""./dev demo: spreads the Django application of examples/helpdesk over three shards, under load."""

import sys
from contextlib import ExitStack

from bench.lab.system import Failure
from tests.application.scenario import Scenario


def print_heading(text: str) -> None:
    print(f"\n== {text}", flush=True)


def shard_application(scenario: Scenario) -> None:
    print_heading("Six accounts now send HTTP requests, and never retry one. pgreshard drafts its\n"
                  "   configuration from the schema, checks it against their writes, and installs.")
    scenario.install()
    print_heading("The move to two empty shards gets SIGKILL in the middle of its copy.")
    scenario.plan_and_kill_apply()
    print_heading("A worker starts, and the same command carries on. The nightly job runs too.")
    with scenario.run_worker():
        scenario.finish_apply()
        print_heading("A Django migration runs on every shard, while one more account moves.")
        scenario.migrate_during_move()
        print_heading("Two users sign up, and one changes a password. One account then goes back\n"
                      "   to main, with all that it has written on s1.")
        scenario.sign_up()
        scenario.change_password()
        scenario.roll_back()
        print_heading("The old copies are deleted without waiting for the hold to end.")
        scenario.clean_up()


def print_ledgers(scenario: Scenario) -> None:
    print_heading("Each client remembers its acknowledged changes. Plain SQL compares them with\n"
                  "   the shards.")
    scenario.require_intact()
    format_row = "{:8} {:5} {:>8} {:>8} {:>8}".format
    print("\n" + format_row("account", "shard", "requests", "changes", "tickets"))
    for customer in scenario.customers:
        print(format_row(customer.slug, scenario.get_shard(customer),
                         customer.browser.request_count, len(customer.actions),
                         len(customer.tickets)))
    print("\nNo request failed, and no write was lost or doubled.")


def main() -> None:
    print_heading("Starting PostgreSQL with three databases, and examples/helpdesk on one of them.")
    with ExitStack() as stack:
        scenario = Scenario(stack)
        with scenario.run_traffic():
            shard_application(scenario)
        print_ledgers(scenario)
    print("The servers are removed.")


try:
    main()
except Failure as failure:
    sys.exit(f"error: {failure}")
except KeyboardInterrupt:
    sys.exit(130)
