"""Drives examples/helpdesk over HTTP through its whole life. No request may fail."""

from contextlib import ExitStack

from .scenario import Scenario


def test_lifecycle(scenario: Scenario) -> None:
    with scenario.run_traffic():
        scenario.install()
        scenario.plan_and_kill_apply()
        with scenario.run_worker():
            scenario.finish_apply()
            scenario.migrate_during_move()
            scenario.sign_up()
            scenario.change_password()
            scenario.roll_back()
            scenario.clean_up()
    scenario.require_intact()
    scenario.restore_shard()
    with scenario.run_worker():
        with scenario.run_traffic():
            scenario.wait_until_healthy()
            scenario.retire_shard()
            scenario.drop_retired_shard()
            scenario.run_nightly_job()
            scenario.wait_until_healthy()
        scenario.require_intact()


if __name__ == "__main__":
    with ExitStack() as stack:
        test_lifecycle(Scenario(stack))
