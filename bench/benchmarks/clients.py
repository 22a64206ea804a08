"""What a client library adds to a transaction; its cache's load time and memory."""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from tests.clients.node import package as node_package
from tests.clients.python import package as python_package
from tests.clients.ruby import package as ruby_package

from ..lab import system
from ..lab.postgres import APP, OWNER
from ..lab.results import Result, Sample
from ..lab.system import ROOT, Word
from ..lab.trials import Lab

SCHEMA = """
CREATE TABLE notes (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL);
INSERT INTO notes (tenant_id) VALUES (0);
GRANT SELECT ON notes TO app;
"""


def _install_libraries(directory: Path) -> dict[str, list[Word]]:
    """Each command takes its settings as JSON, and prints its measurements as JSON."""
    scripts = ROOT / "bench" / "clients"
    (directory / "ruby").mkdir(parents=True)
    python_packages = python_package.install_package(directory / "python")
    ruby = [*ruby_package.install_package(directory / "ruby"), scripts / "measure.rb"]
    node_application = node_package.install_package(directory / "node")
    return {"python": [sys.executable, shutil.copy(scripts / "measure.py", python_packages)],
            "ruby": [*ruby, "pg"], "activerecord": [*ruby, "activerecord"],
            "node": ["node", shutil.copy(scripts / "measure.js", node_application)]}


def run(lab: Lab) -> Iterator[Result]:
    with lab.source.database() as home, lab.destination.database() as destination:
        home.run(SCHEMA, role=OWNER)
        lab.tool.configure({"main": home, "s1": destination}, "tenant: {column: tenant_id}\n")
        lab.tool.run("install")
        home.run("INSERT INTO pgreshard.tenant_routes (tenant, shard, epoch) "
                 f"SELECT n, 's1', n FROM generate_series(1, {lab.scaled(100_000)}) n",
                 "VACUUM ANALYZE")
        settings = json.dumps({"shards": {"main": home.url(APP), "s1": destination.url(APP)},
                               "query": "SELECT * FROM notes WHERE id = 1",
                               "transaction_count": lab.scaled(3000, least=200)})
        for name, command in _install_libraries(lab.directory / "clients").items():
            rounds = [json.loads(system.run(*command, settings))
                      for _ in range(lab.get_round_count())]
            samples = {field: [Sample(values[field]) for values in rounds] for field in rounds[0]}
            yield Result(f"pin, {name}", samples["pinned_us"], samples["plain_us"], unit="us")
            if "load_ms" in samples:
                yield Result(f"cache load, {name}", samples["load_ms"], unit="ms")
                yield Result(f"cache memory, {name}", samples["cache_mb"], unit="MB")
