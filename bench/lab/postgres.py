"""Throwaway PostgreSQL servers and their databases."""

import itertools
import os
import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg2

from .system import Word, background, find_free_port, run, wait_for_line, wait_until

ADMIN = "postgres"
OWNER = "reshard"  # owns the tables and runs pgreshard, with the documented rights only
APP = "app"

# fsync stays on. The last four lines tune the native subscription.
SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
timezone = 'UTC'
wal_level = logical
shared_buffers = 1GB
maintenance_work_mem = 256MB
max_wal_size = 16GB
checkpoint_timeout = 1h
max_replication_slots = 20
max_wal_senders = 20
max_worker_processes = 16
max_logical_replication_workers = 8
max_sync_workers_per_subscription = 4
wal_retrieve_retry_interval = 10ms
"""

ROLES = """
CREATE ROLE reshard LOGIN REPLICATION IN ROLE pg_read_all_stats;
GRANT SET ON PARAMETER session_replication_role TO reshard;
CREATE ROLE app LOGIN;
"""

_database_numbers = itertools.count(1)


class Session:
    """One connection, on which each statement commits by itself."""

    def __init__(self, url: str) -> None:
        self._connection = psycopg2.connect(url)
        self._connection.autocommit = True

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self._connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def run(self, *statements: str) -> None:
        for sql in statements:
            self.rows(sql)

    def value(self, sql: str) -> Any:
        return self.rows(sql)[0][0]

    def close(self) -> None:
        self._connection.close()


@dataclass(frozen=True)
class Database:
    port: int
    name: str

    def url(self, role: str = ADMIN) -> str:
        return f"postgresql://{role}@127.0.0.1:{self.port}/{self.name}"

    def session(self, role: str = ADMIN) -> "closing[Session]":
        return closing(Session(self.url(role)))

    def run(self, *statements: str, role: str = ADMIN) -> None:
        with self.session(role) as session:
            session.run(*statements)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self.session() as session:
            return session.rows(sql)

    def value(self, sql: str) -> Any:
        return self.rows(sql)[0][0]

    def psql(self, *words: Word, role: str = ADMIN) -> None:
        run("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", *words, self.url(role))


@dataclass(frozen=True)
class Server:
    port: int
    pid: int

    @property
    def admin(self) -> Database:
        return Database(self.port, "postgres")

    @contextmanager
    def database(self, template: Database | None = None) -> Iterator[Database]:
        """An empty database, or a copy of `template`. It is dropped afterwards."""
        database = Database(self.port, f"shop{next(_database_numbers)}")
        origin = template.name if template else "template0"
        self.admin.run(f"CREATE DATABASE {database.name} TEMPLATE {origin} STRATEGY file_copy")
        database.run(f"GRANT CREATE ON DATABASE {database.name} TO {OWNER}",
                     f"GRANT CREATE ON SCHEMA public TO {OWNER}")
        yield database
        end_sessions = ("SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                        f"WHERE datname = '{database.name}'")
        wait_until(lambda: not self.admin.rows(end_sessions), "sessions to end")
        self.admin.run(f"DROP DATABASE {database.name} WITH (FORCE)")

    def get_cpu_seconds(self) -> float:
        """The processor time of all sessions so far. Waits until those that are open end."""
        clients = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend'"
        pids = [row[0] for row in self.admin.rows(clients)]
        wait_until(lambda: not any(Path(f"/proc/{pid}").exists() for pid in pids), "sessions")
        children_user, children_system = Path(f"/proc/{self.pid}/stat").read_text().split()[15:17]
        return (int(children_user) + int(children_system)) / os.sysconf("SC_CLK_TCK")


@contextmanager
def server(data: Path) -> Iterator[Server]:
    run("initdb", "--pgdata", data, "--username", ADMIN, "--auth=trust", "--no-sync",
        "--encoding=UTF8", "--locale=C.UTF-8", unprivileged=True)
    with (data / "postgresql.conf").open("a") as configuration:
        configuration.write(SETTINGS)
    port, log = find_free_port(), data.with_suffix(".log")
    with background("postgres", "-D", data, "-p", port, log=log, unprivileged=True,
                    stop=signal.SIGQUIT) as process:
        wait_for_line(process, log, "ready to accept")
        started = Server(port, process.pid)
        started.admin.run(ROLES)
        yield started
