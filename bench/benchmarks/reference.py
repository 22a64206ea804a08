"""The lag of a reference table on four shards, and home's idle load, against subscriptions."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from ..lab import native, system
from ..lab.postgres import OWNER, Database
from ..lab.results import Result, Sample
from ..lab.system import background, wait_until
from ..lab.tool import BINARY, CONFIG_FILE
from ..lab.trials import Lab

SHARD_COUNT = 4
UPDATES_PER_SECOND = 1000
LOAD_SECONDS = 15
IDLE_SECONDS = 10

SCHEMA = """
CREATE TABLE users (id bigint PRIMARY KEY, email text NOT NULL UNIQUE, password text NOT NULL,
                    updated_at timestamptz NOT NULL DEFAULT now());
CREATE TABLE memberships (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL,
                          user_id bigint NOT NULL REFERENCES users ON DELETE CASCADE);
CREATE INDEX ON memberships (tenant_id);
"""
UPDATE = """\\set id random(1, {row_count})
UPDATE users SET password = md5(password), updated_at = clock_timestamp() WHERE id = :id;
"""
# Deferred, so that it fires when the replicated transaction commits. It samples every tenth row.
LAG_RECORDER = """
CREATE SCHEMA measurement;
CREATE UNLOGGED TABLE measurement.lags (milliseconds float8);
CREATE FUNCTION measurement.record_lag() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    INSERT INTO measurement.lags
    SELECT extract(epoch FROM clock_timestamp() - NEW.updated_at) * 1000;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER record_lag AFTER UPDATE ON users DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW WHEN (NEW.id % 10 = 0) EXECUTE FUNCTION measurement.record_lag();
ALTER TABLE users ENABLE REPLICA TRIGGER record_lag;
"""
LAG_PERCENTILES = """
SELECT percentile_cont(ARRAY[0.5, 0.99]) WITHIN GROUP (ORDER BY milliseconds) FROM measurement.lags
"""

Replicate = Callable[[Lab, Database, list[Database]], AbstractContextManager[None]]


def _wait_for_last_write(home: Database, shards: list[Database]) -> None:
    read = "SELECT password FROM users WHERE id = 1"
    home.run("UPDATE users SET password = md5(password) WHERE id = 1")
    expected = home.rows(read)
    wait_until(lambda: all(shard.rows(read) == expected for shard in shards), "the shards", 0.2)


@contextmanager
def _run_worker(lab: Lab, home: Database, shards: list[Database]) -> Iterator[None]:
    lab.tool.configure({"main": home} | {f"s{index}": shard for index, shard in enumerate(shards)},
                       "tenant: {column: tenant_id}\ntables: {users: reference}\n")
    lab.tool.run("install")
    with background(BINARY, "worker", "-c", CONFIG_FILE, log=lab.directory / "worker.log"):
        yield


@contextmanager
def _subscribe(_: Lab, home: Database, shards: list[Database]) -> Iterator[None]:
    home.run("CREATE PUBLICATION users FOR TABLE users")
    for shard in shards:
        shard.run(SCHEMA, f"CREATE SUBSCRIPTION {shard.name} CONNECTION '{home.url()}' "
                  "PUBLICATION users WITH (binary = true)")
    yield
    for shard in shards:
        shard.run(f"DROP SUBSCRIPTION {shard.name}")


def _measure_idle_percent(home: Database) -> float:
    """Of one core, by the backends that are connected to home throughout."""
    paths = [Path(f"/proc/{pid}/schedstat") for pid, in home.rows(
        f"SELECT pid FROM pg_stat_activity WHERE datname = '{home.name}' "
        "AND backend_type IN ('walsender', 'client backend') AND pid <> pg_backend_pid()")]

    def read_nanoseconds() -> dict[Path, int]:
        return {path: int(path.read_text().split()[0]) for path in paths if path.exists()}

    before = read_nanoseconds()
    time.sleep(IDLE_SECONDS)
    return sum(value - before[path]
               for path, value in read_nanoseconds().items()) / IDLE_SECONDS / 1e7


def _measure(lab: Lab, replicate: Replicate) -> list[float]:
    """The median lag and its 99th percentile on the slowest shard, and the idle load."""
    row_count = lab.scaled(1_000_000, 1000)
    script = lab.directory / "update-user.pgbench"
    script.write_text(UPDATE.format(row_count=row_count))
    with ExitStack() as stack:
        home = stack.enter_context(lab.source.database())
        shards = [stack.enter_context(lab.destination.database()) for _ in range(SHARD_COUNT)]
        home.run(SCHEMA, "INSERT INTO users SELECT n, n || '@example.com', md5(n::text) "
                 f"FROM generate_series(1, {row_count}) n", role=OWNER)
        stack.enter_context(replicate(lab, home, shards))
        _wait_for_last_write(home, shards)
        for shard in shards:
            shard.run(LAG_RECORDER)
        for database in (home, *shards):
            database.run("VACUUM ANALYZE", "CHECKPOINT")
        idle_percent = _measure_idle_percent(home)
        system.run("pgbench", "--no-vacuum", "--client=4", "--protocol=prepared", "--file", script,
                   f"--rate={UPDATES_PER_SECOND}", f"--time={LOAD_SECONDS}", home.url())
        _wait_for_last_write(home, shards)
        for shard in shards:
            native.compare_rows(home, shard, {"users": "true"})
        lags = [shard.value(LAG_PERCENTILES) for shard in shards]
    return [max(lag[0] for lag in lags), max(lag[1] for lag in lags), idle_percent]


def run(lab: Lab) -> Iterator[Result]:
    pairs = [(_measure(lab, _run_worker), _measure(lab, _subscribe))
             for _ in range(lab.get_round_count())]
    for index, (name, target, unit) in enumerate([("reference, median lag", 1, "ms"),
                                                  ("reference, p99 lag", 1, "ms"),
                                                  ("reference, idle home", None, "%")]):
        yield Result(name, [Sample(ours[index]) for ours, _ in pairs],
                     [Sample(baseline[index]) for _, baseline in pairs], target, unit)
