"""Child processes, ports and waiting."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
Word = str | int | Path


class Failure(Exception):
    """A command failed, or a result was wrong."""


def require(holds: bool, claim: str) -> None:
    if not holds:
        raise Failure(f"it is not true that {claim}")


def wait_until(condition: Callable[[], object], what: str, poll_interval: float = 0.02) -> None:
    deadline = time.monotonic() + 1800
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"gave up waiting for {what}")
        time.sleep(poll_interval)


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def create_temp_directory() -> Iterator[Path]:
    """A directory that servers can write to, removed afterwards, on SIGTERM too."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="pgreshard-lab-") as name:
        if os.geteuid() == 0:
            shutil.chown(name, "nobody")
        yield Path(name)


def _command(words: tuple[Word, ...], unprivileged: bool,
             last_signal: signal.Signals = signal.SIGQUIT) -> list[str]:
    # PostgreSQL and PgBouncer refuse to run as root. Every child dies with us, even on SIGKILL.
    user = ["--reuid=65534", "--regid=65534", "--clear-groups"]
    drop = user if unprivileged and os.geteuid() == 0 else []
    return ["setpriv", *drop, f"--pdeathsig={last_signal.name}", *map(str, words)]


def run(*words: Word, unprivileged: bool = False, directory: Path = Path("/"),
        environment: Mapping[str, str] = {}, code: int = 0, show: bool = False) -> str:
    """Runs a command, requires its exit code, and returns its output unless that was shown."""
    done = subprocess.run(_command(words, unprivileged), cwd=directory, errors="replace",
                          env={**os.environ, **environment}, capture_output=not show)
    if done.returncode != code:
        output = "" if show else f":\n{done.stdout}{done.stderr}"
        raise Failure(f"`{' '.join(map(str, words)):.200}` exited with {done.returncode}{output}")
    return done.stdout or ""


def start(*words: Word, log: Path, unprivileged: bool = False,
          last_signal: signal.Signals = signal.SIGQUIT) -> "subprocess.Popen[bytes]":
    with log.open("w") as output:
        return subprocess.Popen(_command(words, unprivileged, last_signal), cwd=log.parent,
                                stdout=output, stderr=output, process_group=0)


@contextmanager
def background(*words: Word, log: Path, unprivileged: bool = False,
               stop: signal.Signals = signal.SIGTERM) -> Iterator["subprocess.Popen[bytes]"]:
    process = start(*words, log=log, unprivileged=unprivileged)
    try:
        yield process
    finally:
        process.send_signal(stop)
        process.wait()


def wait_for_line(process: "subprocess.Popen[bytes]", log: Path, text: str) -> None:
    wait_until(lambda: text in log.read_text() or process.poll() is not None, f"{text!r} in {log}")
    if process.poll() is not None:
        raise Failure(f"a server did not start:\n{log.read_text()}")
