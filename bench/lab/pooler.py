"""A throwaway PgBouncer whose aliases are in a file of their own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .postgres import ADMIN, APP, Database
from .system import background, find_free_port, wait_for_line

SETTINGS = """
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir = @pgreshard-lab
pool_mode = transaction
auth_type = trust
auth_file = {directory}/users.txt
admin_users = {admin}
log_connections = 0
log_disconnections = 0

[databases]
%include {aliases}
"""


@dataclass(frozen=True)
class Pooler:
    port: int
    aliases: Path

    @property
    def console(self) -> Database:
        return Database(self.port, "pgbouncer")

    def alias(self, tenant: int) -> Database:
        return Database(self.port, f"tenant_{tenant}")

    def config(self, tenants: Sequence[int]) -> str:
        """The section of pgreshard.yaml that hands these tenants' aliases to pgreshard."""
        return ("router:\n"
                "  pgbouncer:\n"
                f"    - admin: {self.console.url()}\n"
                f"      file: {self.aliases}\n"
                "      write_alias: tenant_{tenant}\n"
                f"      tenants: {list(tenants)}\n")


@contextmanager
def pooler(directory: Path) -> Iterator[Pooler]:
    started = Pooler(find_free_port(), directory / "tenants.ini")
    settings, log = directory / "pgbouncer.ini", directory / "pgbouncer.log"
    started.aliases.write_text("")
    (directory / "users.txt").write_text(f'"{ADMIN}" ""\n"{APP}" ""\n')
    settings.write_text(
        SETTINGS.format(port=started.port, directory=directory, admin=ADMIN,
                        aliases=started.aliases))
    with background("pgbouncer", settings, log=log, unprivileged=True) as process:
        wait_for_line(process, log, "process up")
        yield started
