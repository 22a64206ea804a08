"""Three shards, a directory, a mirror and a pooler, and the pgreshard processes at work."""

import itertools
import os
import shutil
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bench.lab.postgres import OWNER
from bench.lab.system import Failure, Word, start
from bench.lab.tool import BINARY, CONFIG_FILE, Tool

from .services import Node, Pooler, make_template

MOVERS = (1, 2, 3, 4, 5, 6)
# These stay where they are. The last one is not even written.
BYSTANDERS = {7: "main", 8: "s1", 9: "main"}
TENANTS = (*MOVERS, *BYSTANDERS)

CONFIG = """
directory: {{url: "{directory}"}}
tenant: {{column: tenant_id}}
tables: {{notes: {{via: entries}}, users: reference, tariffs: reference,
         schema_migrations: {{local: seed}}}}
move: {{lanes: 2, chunk_size: 64KB, max_pause: 2s}}
"""

# Longer than pgreshard goes on retrying, so whatever takes this long is hanging.
COMMAND_TIMEOUT = 240.0


class Command:
    """One pgreshard process."""

    def __init__(self, words: Sequence[Word], log: Path, points: str) -> None:
        self.words = tuple(map(str, words))
        self.log = log
        self.was_signalled = False
        self._process = start("env", f"PGRESHARD_FAILPOINT={points}", "PGSSLMODE=disable",
                              "PGGSSENCMODE=disable", BINARY, "-c", CONFIG_FILE, *words, log=log,
                              last_signal=signal.SIGKILL)

    def __str__(self) -> str:
        return f"`{' '.join(self.words)}` ({self.log.name})"

    def code(self) -> int | None:
        return self._process.poll()

    def send(self, number: signal.Signals) -> None:
        self.was_signalled |= number not in (signal.SIGSTOP, signal.SIGCONT)
        self._process.send_signal(number)

    def has_just_frozen(self) -> bool:
        """True once for each time that it stops."""
        try:
            return os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WNOHANG) is not None
        except ChildProcessError:
            return False

    def wait(self) -> int:
        deadline = time.monotonic() + COMMAND_TIMEOUT
        while (code := self.code()) is None:
            if time.monotonic() > deadline:
                raise Failure(f"{self} hangs:\n{self.log.read_text()[-2000:]}")
            self.send(signal.SIGCONT)
            time.sleep(0.05)
        return code

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def kill_with_children(self) -> None:
        """Kills its watchdog process too, as a failure of the host does."""
        self._process.send_signal(signal.SIGSTOP)
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):  # that process has exited
                parent_id = int(path.read_bytes().rpartition(b")")[2].split()[1])
                if parent_id == self._process.pid:
                    os.kill(int(path.parent.name), signal.SIGKILL)
        self.kill()


class Fleet:
    def __init__(self, work_directory: Path, stack: ExitStack) -> None:
        self._template = make_template(work_directory / "template")
        self.work_directory = work_directory
        self._stack = stack
        stack.callback(shutil.rmtree, self._template)
        self._numbers = itertools.count(1)
        self.shards = {name: self._node(name) for name in ("main", "s1", "s2")}
        self.directory = self._node("directory")
        self.reports = self._node("reports")
        self.mirror_command = ("mirror", "--to", self.reports.address.url(OWNER))
        self.nodes = [*self.shards.values(), self.directory, self.reports]
        self.pooler = Pooler(work_directory)
        stack.callback(self.pooler.crash)

        self.shards["main"].direct.run(Path(__file__).with_name("schema.sql").read_text(),
                                       role=OWNER)
        Tool(work_directory).configure({name: node.address for name, node in self.shards.items()},
                                       CONFIG.format(directory=self.directory.address.url(OWNER))
                                       + self.pooler.address.config(TENANTS),
                                       # Otherwise the other moves leave no room for a wave.
                                       f", max_moves: {len(TENANTS)}")
        self.require("install")
        self.require("move", 8, "--to", BYSTANDERS[8])
        self.require("cleanup", "--now")

    def start(self, *words: Word, points: str = "") -> Command:
        command = Command(words, self.work_directory /
                          f"{next(self._numbers)}-{words[0]}.log", points)
        self._stack.callback(command.kill)
        return command

    def require(self, *words: Word, codes: Sequence[int] = (0,)) -> int:
        command = self.start(*words)
        if (code := command.wait()) not in codes:
            raise Failure(f"{command} exited with {code}:\n{command.log.read_text()[-2000:]}")
        return code

    def routes(self) -> dict[int, str]:
        return {tenant: shard for tenant, shard in self.directory.direct.rows(
            "SELECT tenant::int, write_shard FROM pgreshard.routes WHERE tenant !~ '#'")}

    def _node(self, name: str) -> Node:
        node = Node(name, self.work_directory, self._template)
        self._stack.callback(node.close)
        return node


@contextmanager
def create_fleet(work_directory: Path) -> Iterator[Fleet]:
    with ExitStack() as stack:
        yield Fleet(work_directory, stack)
