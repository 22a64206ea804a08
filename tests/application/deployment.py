"""examples/helpdesk on the installed Python library: its settings, commands and web server."""

import json
import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bench.lab.postgres import APP, OWNER
from bench.lab.system import ROOT, Word, background, find_free_port, run, wait_for_line
from tests.clients.fleet import LocalFleet, wait_until
from tests.clients.python.package import install_package

APPLICATION_DIRECTORY = ROOT / "examples" / "helpdesk"
MANAGE: list[Word] = [sys.executable, APPLICATION_DIRECTORY / "manage.py"]


class Deployment:
    """Starts unsharded on main, with an empty database."""

    def __init__(self, fleet: LocalFleet) -> None:
        self._fleet = fleet
        self._secret_key = secrets.token_hex()
        self._config_file = fleet.work_directory / "helpdesk.json"
        self.package_directory = install_package(fleet.work_directory)
        self.environment = {"HELPDESK_CONFIG": str(self._config_file),
                            "PYTHONPATH": os.pathsep.join([str(self.package_directory), *sys.path])}
        self.port = find_free_port()
        self.log = fleet.work_directory / "gunicorn.log"
        self._server: subprocess.Popen[bytes] | None = None
        fleet.shards["main"].run(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO {APP}",
                                 f"ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO {APP}",
                                 role=OWNER)
        self.deploy(["main"], is_sharded=False)

    def deploy(self, shards: Sequence[str], is_sharded: bool = True) -> None:
        """Writes the settings, and replaces the web server's workers with no downtime."""
        self._config_file.write_text(json.dumps({
            "secret_key": self._secret_key,
            "shards": {name: {"HOST": "127.0.0.1", "PORT": self._fleet.server.port, "NAME": name}
                       for name in shards},
            **({"directory": self._fleet.shards["main"].url(APP)} if is_sharded else {})}))
        if server := self._server:
            children = Path(f"/proc/{server.pid}/task/{server.pid}/children")
            old_workers = set(children.read_text().split())
            server.send_signal(signal.SIGHUP)
            wait_until(lambda: old_workers.isdisjoint(children.read_text().split()),
                       "the old workers to exit")

    def manage(self, *words: Word, role: str = APP) -> None:
        run(*MANAGE, *words, environment={**self.environment, "PGUSER": role})

    @contextmanager
    def serve(self) -> Iterator[None]:
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        with background("env", *variables, f"PGUSER={APP}", sys.executable, "-m", "gunicorn",
                        "--chdir", APPLICATION_DIRECTORY, "--bind", f"127.0.0.1:{self.port}",
                        "--workers=2", "--timeout=120", "helpdesk.wsgi", log=self.log) as server:
            wait_for_line(server, self.log, "Listening at")
            self._server = server
            try:
                yield
            except Exception as error:
                error.add_note(f"The end of the web server's log:\n{self.log.read_text()[-5000:]}")
                raise
