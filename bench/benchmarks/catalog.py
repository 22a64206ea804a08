"""init and check on 1,000 tables, beside the time that pg_dump takes to read their schema."""

from collections.abc import Iterator

from ..lab import system
from ..lab.postgres import OWNER
from ..lab.results import Result, Sample, timed
from ..lab.trials import Lab


def _create_table(number: int) -> str:
    """Families of four: one table with the tenant column, and three each a join further away."""
    parent = f"t{number - 1}" if number % 4 else "tenants"
    column = "parent_id" if number % 4 else "tenant_id"
    return f"""
        CREATE TABLE t{number} (id bigserial PRIMARY KEY, {column} bigint NOT NULL
                                REFERENCES {parent}, name text, details jsonb);
        CREATE INDEX ON t{number} ({column});
        INSERT INTO t{number} ({column}) SELECT id FROM {parent}"""


def run(lab: Lab) -> Iterator[Result]:
    with lab.source.database() as source, lab.destination.database() as destination:
        source.run("CREATE TABLE tenants (id bigserial PRIMARY KEY)",
                   "INSERT INTO tenants SELECT FROM generate_series(1, 10)",
                   *map(_create_table, range(lab.scaled(1000, least=4))), role=OWNER)
        source.run("VACUUM ANALYZE")

        def init() -> Sample:
            (lab.directory / "pgreshard.yaml").unlink(missing_ok=True)
            return lab.tool.timed("init", "--source", source.url(OWNER), "--tenant-table",
                                  "tenants", "--shard", f"s1={destination.url(OWNER)}")

        def dump_schema() -> Sample:
            return timed(lambda: system.run("pg_dump", "--schema-only", source.url()))

        yield lab.compare("catalog, init", init, dump_schema)
        yield lab.compare("catalog, check", lambda: lab.tool.timed("check"), dump_schema)
