"""What each server needs by itself, with no tool in between and a connection for each core."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from . import orders
from .orders import LARGE_TENANT, TABLES
from .postgres import Database
from .results import Result, Sample, timed
from .trials import Lab, Shards

LARGEST_FIRST = TABLES[::-1]
QUIET = "SET session_replication_role = replica; SET synchronous_commit = off"


def run_concurrently(database: Database, statements: Sequence[str]) -> Sample:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return timed(lambda: list(pool.map(lambda sql: database.run(QUIET, sql), statements)))


def results(name: str, **floors: Sample) -> Iterator[Result]:
    for work, sample in floors.items():
        yield Result(f"{name}: {work} alone", [sample])


def copying(lab: Lab, shards: Shards, own: str, drop_indexes: bool) -> dict[str, Sample]:
    """The source writes binary COPY files, and the destination loads them."""
    files = {table: lab.directory / f"{table}.rows" for table in LARGEST_FIRST}
    shards.settle()
    reading = run_concurrently(shards.source, [
        f"COPY (SELECT * FROM {table} WHERE {own}) TO '{file}' (FORMAT binary)"
        for table, file in files.items()])
    indexes = shards.destination.rows(f"""
        SELECT indexrelid::regclass, pg_get_indexdef(indexrelid) FROM pg_index
        WHERE {drop_indexes} AND NOT indisunique AND indrelid::regclass::text IN {orders.TABLES}
        ORDER BY indexrelid DESC""")
    shards.destination.run(*(f"DROP INDEX {index}" for index, _ in indexes))
    loading = run_concurrently(shards.destination, [
        f"COPY {table} FROM '{file}' (FORMAT binary)" for table, file in files.items()])
    building = run_concurrently(shards.destination, [definition for _, definition in indexes])
    return {"reading": reading, "writing": Sample(loading.value + building.value)}


def replaying(lab: Lab, shards: Shards, write_backlog: Callable[[], None]) -> dict[str, Sample]:
    """The source decodes the backlog, and the destination applies its net effect from tables."""
    own, source, destination = orders.among([LARGE_TENANT]), shards.source, shards.destination
    orders.create_schema(destination)
    copying(lab, shards, own, drop_indexes=True)
    source.run(f"CREATE PUBLICATION floor FOR TABLE {', '.join(TABLES)}",
               "SELECT pg_create_logical_replication_slot('floor', 'pgoutput')")
    before = source.value("SELECT pg_current_xact_id()::xid")
    write_backlog()
    reading = run_concurrently(source, [
        "SELECT count(*) FROM pg_logical_slot_peek_binary_changes('floor', "
        "NULL, NULL, 'proto_version', '1', 'publication_names', 'floor')"])
    source.run("SELECT pg_drop_replication_slot('floor')")
    file = lab.directory / "changed.rows"
    for table in TABLES[1:]:
        source.run(f"COPY (SELECT * FROM {table} WHERE age(xmin) < age('{before}'::xid) "
                   f"ORDER BY id) TO '{file}'")
        destination.run(f"CREATE TABLE changed_{table} (LIKE {table})",
                        f"COPY changed_{table} FROM '{file}'", f"ANALYZE changed_{table}")
    loaded, same = shards.customers * 10, "t.tenant_id = c.tenant_id AND t.id = c.id"
    writing = run_concurrently(destination, [
        "INSERT INTO order_items SELECT * FROM changed_order_items",
        "UPDATE orders t SET status = c.status, total = c.total FROM changed_orders c "
        f"WHERE {same}; INSERT INTO orders SELECT * FROM changed_orders WHERE id > {loaded}",
        f"UPDATE customers t SET balance = c.balance FROM changed_customers c WHERE {same}"])
    return {"reading": reading, "writing": writing}
