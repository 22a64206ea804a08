"""Servers and a pooler that can crash and come back."""

import itertools
import shutil
import signal
import subprocess
from pathlib import Path

from bench.lab import pooler
from bench.lab.postgres import ADMIN, APP, ROLES, Database
from bench.lab.system import Word, find_free_port, run, start, wait_for_line

from .proxy import Proxy

# A crash here ends processes, not the machine, so fsync would only cost time.
SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
wal_level = logical
fsync = off
shared_buffers = 16MB
max_wal_size = 64MB
max_connections = 200
max_replication_slots = 20
max_wal_senders = 20
restart_after_crash = off
dynamic_shared_memory_type = mmap
log_checkpoints = off
"""


class Service:
    """A process that is started again on the same port."""

    def __init__(self, log: Path, ready: str, crash_signal: signal.Signals) -> None:
        self._log = log
        self._ready = ready
        self._crash_signal = crash_signal
        self._process: subprocess.Popen[bytes] | None = None

    def command(self) -> tuple[Word, ...]:
        raise NotImplementedError

    def is_up(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start_until_ready(self) -> None:
        if not self.is_up():
            self._process = start(*self.command(), log=self._log, unprivileged=True)
            wait_for_line(self._process, self._log, self._ready)

    def crash(self) -> None:
        if self._process:
            self._process.send_signal(self._crash_signal)
            self._process.wait()

    def pid(self) -> int:
        assert self._process
        return self._process.pid


class Postgres(Service):
    def __init__(self, data: Path) -> None:
        super().__init__(data.with_suffix(".log"), "ready to accept", signal.SIGQUIT)
        self.data = data
        self.port = find_free_port()
        self.direct = Database(self.port, "postgres")

    def command(self) -> tuple[Word, ...]:
        return ("postgres", "-D", self.data, "-p", self.port)

    def remove(self) -> None:
        self.crash()
        shutil.rmtree(self.data)


def make_template(data: Path) -> Path:
    """An empty cluster, of which each node starts as a copy."""
    run("initdb", "--pgdata", data, "--username", ADMIN, "--auth=trust", "--no-sync",
        "--encoding=UTF8", "--locale=C", "--wal-segsize=1", unprivileged=True)
    with (data / "postgresql.conf").open("a") as configuration:
        configuration.write(SETTINGS)
    return data


class Node:
    """A shard or the directory: a primary, behind an address that outlasts a failover."""

    def __init__(self, name: str, work_directory: Path, template: Path) -> None:
        self.name = name
        self._work_directorys = (work_directory /
                                 f"{name}-{number}" for number in itertools.count())
        self.primary = Postgres(next(self._work_directorys))
        self.standby: Postgres | None = None
        run("cp", "--archive", template, self.primary.data)
        self.primary.start_until_ready()
        self.direct.run(ROLES, "GRANT CREATE ON DATABASE postgres TO reshard",
                        "GRANT CREATE ON SCHEMA public TO reshard")
        self.proxy = Proxy(self.primary.port)
        self.address = Database(self.proxy.port, "postgres")

    @property
    def direct(self) -> Database:
        return self.primary.direct

    def add_standby(self) -> None:
        """It is synchronous, so it has every commit that is acknowledged from now on."""
        self.standby = Postgres(next(self._work_directorys))
        self.direct.run("ALTER SYSTEM RESET synchronous_standby_names")
        run("pg_basebackup", "--pgdata", self.standby.data, "--write-recovery-conf", "--no-sync",
            "--checkpoint=fast", "--no-manifest", "--dbname", self.direct.url(), unprivileged=True)
        self.standby.start_until_ready()
        self.direct.run("ALTER SYSTEM SET synchronous_standby_names = 'walreceiver'",
                        "SELECT pg_reload_conf(), pg_sleep(0.2)")
        self.direct.run("SELECT pg_logical_emit_message(true, 'chaos', 'the standby is in step')")

    def disconnect_standby(self) -> None:
        """What the primary commits from now on is lost in the failover."""
        assert self.standby
        self.standby.crash()
        self.direct.run("ALTER SYSTEM RESET synchronous_standby_names", "SELECT pg_reload_conf()")

    def fail_over(self) -> None:
        assert self.standby
        self.primary.remove()
        self.primary, self.standby = self.standby, None
        self.primary.start_until_ready()
        self.proxy.target = self.primary.port
        self.direct.run("SELECT pg_promote()")

    def limit_file_size(self, limit: str) -> None:
        """Writes past this offset fail, in every file of this server alone, as on a full disk."""
        processes = [row[0] for row in self.direct.rows(
            "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")]
        run("sh", "-c", f'for pid; do prlimit --fsize={limit}: --pid "$pid"; done; true', "sh",
            self.primary.pid(), *processes, unprivileged=True)

    def close(self) -> None:
        self.proxy.close()
        for server in (self.primary, self.standby):
            if server:
                server.remove()


class Pooler(Service):
    def __init__(self, work_directory: Path) -> None:
        super().__init__(work_directory / "pgbouncer.log", "process up", signal.SIGKILL)
        self.address = pooler.Pooler(find_free_port(), work_directory / "tenants.ini")
        self._settings = work_directory / "pgbouncer.ini"
        self.address.aliases.write_text("")
        (work_directory / "users.txt").write_text(f'"{ADMIN}" ""\n"{APP}" ""\n')
        text = pooler.SETTINGS.format(port=self.address.port, directory=work_directory, admin=ADMIN,
                                      aliases=self.address.aliases)
        self._settings.write_text(text.replace("pool_mode", "server_login_retry = 1\npool_mode"))
        self.start_until_ready()

    def command(self) -> tuple[Word, ...]:
        return ("pgbouncer", self._settings)
