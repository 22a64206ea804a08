"""The client side of the driver protocol in README.md."""

import json
import select
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bench.lab.system import Failure, Word

from .fleet import TIMEOUT, wait_until
from .node import package as node_package
from .python import package as python_package
from .ruby import package as ruby_package

INSTALLERS: dict[str, Callable[[Path], list[Word]]] = {
    "python": python_package.install_driver,
    "ruby": ruby_package.install_driver,
    "node": node_package.install_driver,
}

Response = dict[str, Any]


class Driver:
    def __init__(self, language: str, command: Sequence[Word], settings: object) -> None:
        self.language = language
        self._process = subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", *map(str, command), json.dumps(settings)], cwd="/",
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")

    def send(self, operation: str, **fields: object) -> None:
        """`{language}` in a field stands for this driver's language."""
        line = json.dumps({"op": operation, **fields}).replace("{language}", self.language)
        print(line, file=self._process.stdin, flush=True)

    def receive(self) -> Response:
        output = self._process.stdout
        if not output or not select.select([output], [], [], TIMEOUT)[0]:
            raise Failure(f"the {self.language} driver did not respond in {TIMEOUT} s")
        if not (line := output.readline()):
            raise Failure(f"the {self.language} driver exited with {self._process.wait()}")
        return dict(json.loads(line))

    def call(self, operation: str, **fields: object) -> Response:
        self.send(operation, **fields)
        return self.receive()

    def close(self) -> int:
        try:
            self._process.communicate(timeout=TIMEOUT)
        finally:
            self._process.kill()
        return self._process.wait()


class DriverGroup(list[Driver]):
    """A driver for each language. All get the same requests, and must respond alike."""

    def send(self, operation: str, **fields: object) -> None:
        for driver in self:
            driver.send(operation, **fields)

    def expect_result(self, result: object, calls: int = 1) -> None:
        self._expect({"result": result, "calls": calls})

    def expect_error(self, error: str, calls: int) -> None:
        self._expect({"error": error, "calls": calls})

    def wait_for_route(self, tenant: str, read: str, write: str, **fields: str) -> None:
        expected = {"read": read, "write": write}
        for driver in self:
            wait_until(lambda: driver.call("route", tenant=tenant, **fields)["result"] == expected,
                       f"{driver.language} to route tenant {tenant} as {expected}")

    def _expect(self, expected: Response) -> None:
        responses = {driver.language: driver.receive() for driver in self}
        for language, response in responses.items():
            if {name: response.get(name) for name in expected} != expected:
                raise AssertionError(f"{language} responded {response}; expected {expected}")


@contextmanager
def start_drivers(commands: Mapping[str, Sequence[Word]],
                  settings: object) -> Iterator[DriverGroup]:
    group = DriverGroup(Driver(language, command, settings)
                        for language, command in commands.items())
    try:
        yield group
    finally:
        codes = {driver.language: driver.close() for driver in group}
    if any(codes.values()):
        raise AssertionError(f"the drivers' exit codes are {codes}; expected 0")
