"""What is particular to the Python library: its guards, fork(), and the Django adapter."""

import os
import sys
import unittest
from contextlib import ExitStack

import django

from bench.lab.postgres import APP, OWNER
from tests.application.deployment import APPLICATION_DIRECTORY, Deployment

from ..fleet import LocalFleet
from . import fixture

CONFIGURATION = """
tenant: {table: helpdesk_account, column: account_id}
tables:
  auth_group: reference
  auth_group_permissions: reference
  auth_permission: reference
  auth_user: reference
  auth_user_groups: reference
  auth_user_user_permissions: reference
  django_content_type: reference
  django_migrations: {local: seed}
  django_session: local
  helpdesk_account: reference
  helpdesk_attachment: {via: helpdesk_ticket}
  helpdesk_comment: local
  helpdesk_label: {column: account_id, nulls: reference}
  helpdesk_rating: {via: helpdesk_ticket}
move: {lanes: 1}
"""


def main() -> None:
    """The cases import the installed library, so they are loaded last."""
    with ExitStack() as stack:
        fixture.fleet = fleet = LocalFleet(stack, ["main", "s1"])
        deployment = Deployment(fleet)
        deployment.manage("migrate", role=OWNER)
        fleet.shards["main"].run(
            "INSERT INTO helpdesk_account (slug) VALUES ('home'), ('moved'), ('stale')")
        fleet.tool.configure(fleet.shards, CONFIGURATION, ", max_connections: 40")
        fleet.tool.run("install")
        fleet.tool.run("move", fixture.MOVED, "--to", "s1")
        stack.enter_context(fleet.run_in_background("worker"))
        deployment.deploy(list(fleet.shards))
        os.environ.update(deployment.environment, PGUSER=APP,
                          DJANGO_SETTINGS_MODULE="helpdesk.settings")
        sys.path[:0] = [str(deployment.package_directory), str(APPLICATION_DIRECTORY)]
        django.setup()
        unittest.main(f"{__package__}.cases", verbosity=2)


if __name__ == "__main__":
    main()
