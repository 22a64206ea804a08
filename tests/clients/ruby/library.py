"""Runs the *_test.rb files on the installed gem, against a fleet that has a worker."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path

from bench.lab.postgres import APP, OWNER
from bench.lab.system import run
from bench.lab.tool import BINARY, CONFIG_FILE

from ..fleet import LocalFleet
from .package import install_package

CONFIGURATION = """
tenant: {column: account_id}
tables: {users: reference, sessions: ignore, schema_migrations: local, ar_internal_metadata: local}
move: {lanes: 1, max_pause: 60s, max_lag: 60s}
"""
# Checks each call's arguments and result against the signatures of the installed gem.
SIGNATURE_CHECK = {"RBS_TEST_TARGET": "Pgreshard::*", "RBS_TEST_OPT": "-r pgreshard",
                   "RBS_TEST_LOGLEVEL": "error"}


def main() -> None:
    with ExitStack() as stack:
        fleet = LocalFleet(stack, ["main", "s1"])
        fleet.shards["main"].run(Path(__file__).with_name("schema.sql").read_text(), role=OWNER)
        fleet.install(CONFIGURATION)
        fleet.tool.run("move", 2, "--to", "s1")
        stack.enter_context(fleet.run_in_background("worker"))
        directory = fleet.work_directory / "ruby"
        directory.mkdir()
        databases = {**fleet.shards, "directory": fleet.directory}
        settings = {"urls": {name: database.url(APP) for name, database in databases.items()},
                    "binary": str(BINARY), "config": str(fleet.work_directory / CONFIG_FILE)}
        run(*install_package(directory), "-r", "rbs", "-r", "rbs/test/setup",
            "-e", "Dir['./*_test.rb'].each { require _1 }", "--", *sys.argv[1:],
            directory=directory, show=True,
            environment={"TEST_FLEET": json.dumps(settings), **SIGNATURE_CHECK})


if __name__ == "__main__":
    main()
