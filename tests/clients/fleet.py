"""One throwaway server with a database for each shard, and the pgreshard processes at work."""

import itertools
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path

from bench.lab.postgres import APP, OWNER, Database, Session, server
from bench.lab.system import Failure, Word, create_temp_directory, start
from bench.lab.tool import BINARY, CONFIG_FILE, Tool

TIMEOUT = 120


def wait_until(condition: Callable[[], object], description: str) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"timed out after {TIMEOUT} s waiting for {description}")
        time.sleep(0.02)


class LocalFleet:
    """Each database has the name of its shard, so current_database() identifies the shard."""

    def __init__(self, stack: ExitStack, shard_names: Sequence[str]) -> None:
        self.work_directory = stack.enter_context(create_temp_directory())
        self.server = stack.enter_context(server(self.work_directory / "data"))
        self.admin = stack.enter_context(closing(Session(self.server.admin.url())))
        self.shards = {name: self.create_database(name) for name in shard_names}
        self.tool = Tool(self.work_directory)
        self._log_numbers = itertools.count(1)

    def create_database(self, name: str) -> Database:
        self.admin.run(f"CREATE DATABASE {name} OWNER {OWNER}")
        return Database(self.server.port, name)

    @cached_property
    def directory(self) -> Database:
        return self.create_database("directory")

    def install(self, configuration: str) -> None:
        self.tool.configure(self.shards,
                            f'directory: {{url: "{self.directory.url(OWNER)}"}}\n{configuration}',
                            ", max_connections: 40")
        self.tool.run("install")

    def kill_at(self, failpoint: str, *words: Word) -> None:
        self.tool.run(*words, code=-signal.SIGKILL,
                      environment={"PGRESHARD_FAILPOINT": f"{failpoint}:kill"})

    @contextmanager
    def freeze_at(self, failpoint: str, *words: Word) -> Iterator[None]:
        """The command is stopped inside the block, and must then succeed."""
        with self._start(words, f"{failpoint}:freeze") as (process, log):
            status = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            if status is None or status.si_code != os.CLD_STOPPED:
                raise Failure(f"{words} did not reach {failpoint}:\n{log.read_text()}")
            try:
                yield
            finally:
                process.send_signal(signal.SIGCONT)
                code = process.wait(TIMEOUT)
            if code != 0:
                raise Failure(f"{words} exited with {code}:\n{log.read_text()}")

    @contextmanager
    def run_in_background(self, *words: Word) -> Iterator[None]:
        with self._start(words, "") as (process, log):
            yield
            if process.poll() is not None:
                raise Failure(f"{words} exited with {process.returncode}:\n{log.read_text()}")

    def count_sessions(self, condition: str) -> int:
        """Counts the application's sessions that match `condition`."""
        return int(self.admin.value(
            f"SELECT count(*) FROM pg_stat_activity WHERE usename = '{APP}' AND {condition}"))

    def terminate_sessions(self, condition: str) -> None:
        self.admin.run(f"SELECT pg_terminate_backend(pid, {TIMEOUT * 1000}) FROM pg_stat_activity "
                       f"WHERE usename = '{APP}' AND {condition}")

    @contextmanager
    def _start(self, words: Sequence[Word],
               failpoint: str) -> Iterator[tuple["subprocess.Popen[bytes]", Path]]:
        log = self.work_directory / f"{words[0]}-{next(self._log_numbers)}.log"
        process = start("env", f"PGRESHARD_FAILPOINT={failpoint}", BINARY, *words, "-c",
                        CONFIG_FILE, log=log, last_signal=signal.SIGKILL)
        try:
            yield process, log
        finally:
            process.terminate()
            process.wait(TIMEOUT)
