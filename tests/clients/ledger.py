"""Writers that remember each acknowledged transaction, and compare that with a shard's rows."""

import itertools
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from bench.lab.postgres import Database

from .drivers import Driver, DriverGroup
from .fleet import wait_until

ISOLATION_LEVELS = ("read committed", "repeatable read", "serializable")


class Writer:
    """Each transaction inserts an entry, and marks the previous one, which must be there."""

    def __init__(self, driver: Driver, tenant: str) -> None:
        self.driver = driver
        self.tenant = tenant
        self.acknowledged_count = 0

    def write_until(self, stop: threading.Event) -> None:
        for isolation in itertools.cycle(ISOLATION_LEVELS):
            if stop.wait(0.02):
                return
            number = self.acknowledged_count
            response = self.driver.call(
                "transaction", tenant=self.tenant, isolation=isolation, statements=[
                    f"UPDATE entries SET marks = marks + 1 WHERE tenant_id = '{self.tenant}' "
                    f"AND writer = '{{language}}' AND number = {number - 1} RETURNING marks::text",
                    f"INSERT INTO entries VALUES ('{self.tenant}', '{{language}}', {number})"])
            # Serializable writers can conflict with each other, after their callbacks began.
            is_conflict = (response.get("error"), response["calls"]) == ("40001", 1)
            if is_conflict and isolation == "serializable":
                continue
            if response != {"result": [[["1"]] if number else [], []], "calls": 1}:
                raise AssertionError(f"{self.driver.language}, {isolation}: {response}")
            self.acknowledged_count += 1


class Ledger:
    def __init__(self, drivers: DriverGroup, tenant: str) -> None:
        self._writers = [Writer(driver, tenant) for driver in drivers]
        self._stop = threading.Event()

    @contextmanager
    def keep_writing(self) -> Iterator[None]:
        with ThreadPoolExecutor(len(self._writers)) as executor:
            futures = [executor.submit(writer.write_until, self._stop) for writer in self._writers]
            for future in futures:
                future.add_done_callback(lambda _: self._stop.set())
            try:
                self.wait_for_writes()
                yield
                self.wait_for_writes()
            finally:
                self._stop.set()
                for future in futures:
                    future.result()

    def wait_for_writes(self) -> None:
        for writer in self._writers:
            goal = writer.acknowledged_count + len(ISOLATION_LEVELS)
            wait_until(lambda: writer.acknowledged_count >= goal or self._stop.is_set(),
                       f"writes of {writer.driver.language}")

    def require_intact(self, shard: Database) -> None:
        for writer in self._writers:
            count = writer.acknowledged_count
            rows = shard.rows(
                f"SELECT number, marks FROM entries WHERE tenant_id = '{writer.tenant}' "
                f"AND writer = '{writer.driver.language}' ORDER BY 1")
            if not rows or rows != [(number, int(number < count - 1)) for number in range(count)]:
                raise AssertionError(f"{writer.driver.language} had {count} transactions "
                                     f"acknowledged, but {shard.name} has {rows}")
