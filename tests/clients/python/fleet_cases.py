"""pgreshard.Fleet, beyond the conformance suite."""

import os
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import psycopg

import pgreshard
from bench.lab.postgres import APP

from .fixture import HOME, MOVED, fleet

INSERT_LABEL = f"INSERT INTO helpdesk_label (account_id, name) VALUES ({MOVED}, %s)"


def count_labels(name: str) -> int:
    return int(fleet.shards["s1"].value(
        f"SELECT count(*) FROM helpdesk_label WHERE name = '{name}'"))


class FleetTest(unittest.TestCase):
    def setUp(self) -> None:
        urls = {name: shard.url(APP) for name, shard in fleet.shards.items()}
        self.client = self.enterContext(
            pgreshard.Fleet(urls["main"], urls, timeout=60, reference_timeout=0.5, min_size=1,
                            max_size=1))

    def get_backend_id(self) -> int:
        with self.client.transaction(MOVED) as connection:
            return connection.info.backend_pid

    def test_a_block_cannot_release_its_pin(self) -> None:
        with self.assertRaises(pgreshard.TransactionError):
            with self.client.transaction(MOVED) as connection:
                connection.execute(INSERT_LABEL, ["early commit"])
                connection.commit()
        self.assertEqual(count_labels("early commit"), 0)

    def test_a_caught_error_needs_a_savepoint(self) -> None:
        with self.assertRaises(pgreshard.TransactionError):
            with self.client.transaction(MOVED) as connection, suppress(psycopg.DataError):
                connection.execute(INSERT_LABEL, ["caught"])
                connection.execute("SELECT 1 / 0")
        with self.client.transaction(MOVED) as connection:
            connection.execute(INSERT_LABEL, ["caught"])
            with suppress(psycopg.DataError), connection.transaction():
                connection.execute("SELECT 1 / 0")
        self.assertEqual(count_labels("caught"), 1)

    def test_invalid_arguments(self) -> None:
        cases: list[tuple[dict[str, Any], type[Exception]]] = [
            ({"tenant": None}, TypeError), ({"tenant": "abc"}, psycopg.DataError),
            ({"tenant": "2\0"}, psycopg.DataError), ({"tenant": 2, "isolation": "x"}, ValueError)]
        for arguments, error in cases:
            with self.subTest(arguments), self.assertRaises(error):
                with self.client.transaction(**arguments):
                    self.fail("the block ran")

    def test_a_reference_transaction_inside_one_on_home(self) -> None:
        update = f"UPDATE helpdesk_account SET slug = slug WHERE id = {HOME}".encode()
        with self.client.transaction(HOME) as connection:
            with self.client.reference_transaction() as home:  # the pool has one connection
                home.execute(update)
            connection.execute(update)
            with self.assertRaises(psycopg.errors.LockNotAvailable):
                with self.client.reference_transaction() as home:
                    home.execute(update)

    def test_threads_share_a_pool(self) -> None:
        with ThreadPoolExecutor(8) as executor:
            backend_ids = set(executor.map(lambda _: self.get_backend_id(), range(40)))
        self.assertEqual(len(backend_ids), 1)

    def test_a_child_process_has_its_own_connections(self) -> None:
        parent_backend_id = self.get_backend_id()
        if (child := os.fork()) == 0:
            code = 1
            try:
                is_new_backend = self.get_backend_id() != parent_backend_id
                self.client.close()
                code = 0 if is_new_backend else 2
            finally:
                os._exit(code)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        self.assertEqual(self.get_backend_id(), parent_backend_id)
