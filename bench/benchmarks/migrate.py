"""The overhead of migrate on 1,000 tables and 16 shards, beside psql on each shard in turn."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack

from ..lab.postgres import OWNER
from ..lab.results import Result, Sample, timed
from ..lab.system import Failure
from ..lab.trials import Lab

CREATE_TABLE = """
    CREATE TABLE t{0} (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL, name text);
    CREATE INDEX ON t{0} (tenant_id)"""
ADD_COLUMN = "ALTER TABLE t0 ADD c{0} int"
TRIGGER_COUNT = "SELECT count(*) FROM pg_trigger WHERE tgrelid = 't{0}'::regclass"


def run(lab: Lab) -> Iterator[Result]:
    table_count = lab.scaled(1000, least=4)
    with ExitStack() as stack:
        servers = itertools.cycle((lab.source, lab.destination))
        shards = {f"s{index}": stack.enter_context(next(servers).database())
                  for index in range(lab.scaled(16, least=3))}
        shards["s0"].run(*map(CREATE_TABLE.format, range(table_count)), role=OWNER)
        lab.tool.configure(shards, "tenant: {column: tenant_id}\n")
        lab.tool.run("install")
        numbers = itertools.count(table_count)

        def time_migrate(sql: str) -> Sample:
            return lab.tool.timed("migrate", "--", "psql", "-Xq", "-c", sql)

        def time_new_table() -> Sample:
            number = next(numbers)
            sample = time_migrate(CREATE_TABLE.format(number))
            if not all(shard.value(TRIGGER_COUNT.format(number)) for shard in shards.values()):
                raise Failure(f"table t{number} has no fence")
            return sample

        def run_psql() -> None:
            sql = ADD_COLUMN.format(next(numbers))
            for shard in shards.values():
                shard.psql("-q", "-c", sql, role=OWNER)

        yield lab.compare("migrate, new column",
                          lambda: time_migrate(ADD_COLUMN.format(next(numbers))),
                          lambda: timed(run_psql))
        yield lab.repeat("migrate, new table", time_new_table)
