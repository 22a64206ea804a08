"""A whole move of one tenant, from the command to the cutover, against the native way."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field

from . import native, orders
from .postgres import OWNER, Database
from .results import Result, Sample, timed
from .system import ROOT, require, run
from .trials import Lab

SIZES = {"small": 20_000, "large": 1_000_000}  # rows, roughly
TARGETS = {"small": 1, "large": 2}
TENANTS = """
CREATE TABLE tenants (tenant_id bigint PRIMARY KEY, name text NOT NULL UNIQUE);
INSERT INTO tenants SELECT n, 'tenant-' || n FROM generate_series(1, 100) n
"""


@dataclass(frozen=True)
class Shape:
    load: Callable[[Database, int], None]
    tenant: int = 1
    # For a table without the tenant column: its parent, and the column that points there.
    parents: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    link: Callable[[Database], AbstractContextManager[Database]] = nullcontext

    def own_rows(self, table: str) -> str:
        if table not in self.parents:
            return orders.among([self.tenant])
        parent, column = self.parents[table]
        return f"{column} IN (SELECT id FROM {parent} WHERE {self.own_rows(parent)})"

    def config(self) -> str:
        paths = (f"{table}: {{via: {parent}}}" for table, (parent, _) in self.parents.items())
        return f"{orders.CONFIG}tables: {{{', '.join(paths)}}}\n"


def from_file(name: str) -> Callable[[Database, int], None]:
    def load(database: Database, rows: int) -> None:
        database.psql("--command", TENANTS, "--set", f"rows={rows}", "--file",
                      ROOT / "bench" / "shapes" / f"{name}.sql", role=OWNER)
        database.run("VACUUM ANALYZE")

    return load


def copy_schema(lab: Lab, source: Database, destination: Database) -> None:
    schema = lab.directory / "schema.sql"
    run("pg_dump", "--schema-only", "--file", schema, source.url())
    destination.psql("--file", schema)


def _compare(lab: Lab, name: str, shape: Shape, template: Database, target: float) -> Result:
    names = template.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    own = {table: shape.own_rows(table) for table, in names}
    original = orders.fingerprint(template, own)
    require(all(count for count, _ in original), "the tenant has rows in every table")

    @contextmanager
    def checked() -> Iterator[tuple[Database, Database]]:
        with (lab.source.database(template) as source, lab.destination.database() as destination,
              shape.link(source) as reached):
            yield reached, destination
            destination.run("SET session_replication_role = replica",
                            "UPDATE tenants SET name = rtrim(name, '.')")  # the baseline's marker
            require(orders.fingerprint(destination, own) == original, "the copy equals the source")

    def ours() -> Sample:
        with checked() as (source, destination):
            lab.tool.configure({"main": source, "s1": destination}, shape.config())
            lab.tool.run("install")
            return lab.tool.timed("move", shape.tenant, "--to", "s1")

    def baseline() -> Sample:
        def move() -> None:
            with native.subscription(source, destination, shape.tenant, list(own),
                                     unfiltered=shape.parents) as stream:
                native.compare_rows(source, destination, own)
                stream.catch_up(poll_interval=0.001)
                stream.copy_sequences()

        with checked() as (source, destination):
            copy_schema(lab, template, destination)
            return timed(move)

    return lab.compare(name, ours, baseline, target)


def compare_moves(lab: Lab, name: str, shape: Shape) -> Iterator[Result]:
    for size, rows in SIZES.items():
        with lab.source.database() as template:
            shape.load(template, lab.scaled(rows, least=3000))
            yield _compare(lab, f"{name}, {size}", shape, template, TARGETS[size])
