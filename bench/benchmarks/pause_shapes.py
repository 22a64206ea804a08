"""The pause under writes: on loopback, over a 2 ms link, and with 2,000 partitions."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from ..lab import system
from ..lab.postgres import APP, OWNER, Database
from ..lab.results import Result, Sample
from ..lab.slow_link import proxy_with_latency
from ..lab.trials import Lab

TABLE = """
CREATE TABLE events (tenant_id int, day int, id bigserial, total int,
                     PRIMARY KEY (tenant_id, day, id))
PARTITION BY LIST (day);
GRANT ALL ON events, events_id_seq TO app
"""
WRITES = """
INSERT INTO events (tenant_id, day) VALUES (1, 0);
UPDATE events SET total = total + 1 WHERE (tenant_id, day, id) = (1, 0, 1);
"""


def _create_events(database: Database, partition_count: int) -> None:
    database.run(TABLE, *(f"CREATE TABLE events_{day} PARTITION OF events FOR VALUES IN ({day})"
                          for day in range(partition_count)), role=OWNER)


def _measure_pause(lab: Lab, partition_count: int, round_trip: float) -> Sample:
    with ExitStack() as stack:
        source = stack.enter_context(lab.source.database())
        shards = {"main": source, "s1": stack.enter_context(lab.destination.database())}
        for database in shards.values():
            _create_events(database, partition_count)
        source.run("INSERT INTO events (tenant_id, day, total) VALUES (1, 0, 0)")
        if round_trip:
            shards = {name: stack.enter_context(proxy_with_latency(database, round_trip))
                      for name, database in shards.items()}
        lab.tool.configure(shards, "tenant: {column: tenant_id}\n")
        lab.tool.run("install")
        script = lab.directory / "writes.pgbench"
        script.write_text(WRITES)
        # pgbench ends at the fence's first error.
        with system.background("pgbench", "--no-vacuum", "--file", script, "--rate=200",
                               "--time=600", source.url(APP), log=lab.directory / "pgbench.log"):
            lab.tool.run("move", 1, "--to", "s1")
        pause = source.value("SELECT pause_ms FROM pgreshard.move_tenants")
        for database in (source, shards["s1"]):
            database.run("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
    return Sample(float(pause))


def run(lab: Lab) -> Iterator[Result]:
    for name, partition_count, round_trip in (("loopback", 1, 0.0), ("2 ms link", 1, 0.002),
                                              ("2,000 partitions", lab.scaled(2000), 0.0)):
        yield lab.repeat(f"pause-shapes, {name}",
                         partial(_measure_pause, lab, partition_count, round_trip), "ms")
