"""What a benchmark gets: two servers, fresh copies of the data, and alternating trials."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import orders
from .postgres import Database, Server, server
from .results import Result, Sample
from .system import create_temp_directory
from .tool import Tool


@dataclass(frozen=True)
class Shards:
    """A source that holds the order system, and an empty destination on the other server."""
    source: Database
    destination: Database
    customers: int

    def settle(self) -> None:
        """Keeps the cost of setting up out of the measurement."""
        for database in (self.source, self.destination):
            database.run("VACUUM ANALYZE", "CHECKPOINT")


class Lab:
    def __init__(self, stack: ExitStack, scale: float, rounds: int | None) -> None:
        self.directory: Path = stack.enter_context(create_temp_directory())
        self.source: Server = stack.enter_context(server(self.directory / "source"))
        self.destination: Server = stack.enter_context(server(self.directory / "destination"))
        self.tool = Tool(self.directory)
        self._stack, self._scale, self._rounds = stack, scale, rounds
        self._templates: dict[int, Database] = {}

    def get_round_count(self, default: int = 3) -> int:
        return self._rounds or default

    def scaled(self, full_size: int, least: int = 1) -> int:
        return max(least, round(full_size * self._scale))

    @contextmanager
    def shards(self, full_size: int = 100_000) -> Iterator[Shards]:
        """At full scale, the large tenant has `full_size` customers."""
        customers = self.scaled(full_size, orders.SMALL_CUSTOMERS)
        if customers not in self._templates:
            self._templates[customers] = self._stack.enter_context(self.source.database())
            orders.load(self._templates[customers], customers)
        with (self.source.database(self._templates[customers]) as source,
              self.destination.database() as destination):
            yield Shards(source, destination, customers)

    def install(self, shards: Shards, more_config: str = "") -> Sample:
        """Sets `tool` up for these shards, under the names main and s1."""
        self.tool.configure({"main": shards.source, "s1": shards.destination},
                            orders.CONFIG + more_config)
        return self.tool.timed("install")

    def compare(self, name: str, ours: Callable[[], Sample], baseline: Callable[[], Sample],
                target: float | None = None, unit: str = "s", rounds: int = 3) -> Result:
        """Alternates the two, so that a noisy machine slows both."""
        pairs = [(ours(), baseline()) for _ in range(self.get_round_count(rounds))]
        return Result(name, [pair[0] for pair in pairs], [pair[1] for pair in pairs], target, unit)

    def repeat(self, name: str, ours: Callable[[], Sample], unit: str = "s",
               rounds: int = 3) -> Result:
        return Result(name, [ours() for _ in range(self.get_round_count(rounds))], unit=unit)
