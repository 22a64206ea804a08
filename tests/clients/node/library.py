"""Runs the *.test.js files on the installed package."""

import json
from contextlib import ExitStack

from bench.lab.postgres import APP, OWNER
from bench.lab.system import run

from ..fleet import LocalFleet
from .package import install_package

SCHEMA = """
CREATE TABLE notes (tenant_id bigint, body text, PRIMARY KEY (tenant_id, body));
GRANT ALL ON notes TO app;
"""


def main() -> None:
    with ExitStack() as stack:
        fleet = LocalFleet(stack, ["main", "s1"])
        fleet.shards["main"].run(SCHEMA, role=OWNER)
        fleet.install("tenant: {column: tenant_id}\n")
        fleet.tool.run("place", 2, "--to", "s1")
        settings = {"directory": fleet.directory.url(APP),
                    "shards": {name: shard.url(APP) for name, shard in fleet.shards.items()}}
        run("node", "--test", directory=install_package(fleet.work_directory / "node"), show=True,
            environment={"TEST_FLEET": json.dumps(settings)})


if __name__ == "__main__":
    main()
