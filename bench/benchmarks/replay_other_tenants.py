"""Catching up 200,000 transactions, 1% of them the moving tenant's, against decoding alone."""

from collections.abc import Iterator

from ..lab import orders
from ..lab.postgres import OWNER, Database
from ..lab.results import Result, Sample, timed
from ..lab.shapes import Shape, from_file
from ..lab.system import ROOT, require
from ..lab.system import run as run_program
from ..lab.trials import Lab

SHAPE = Shape(from_file("id_keys"), parents={"remarks": ("tasks", "task_id")})
TABLES = ("tenants", "projects", "tasks", "remarks")
CLIENT_COUNT = 2


def _write_backlog(source: Database, row_count: int, transaction_count: int) -> None:
    run_program("pgbench", "--no-vacuum", "--protocol=prepared", "--client", CLIENT_COUNT,
                "--file", ROOT / "bench" / "shapes" / "id_keys.pgbench", "-D", f"rows={row_count}",
                "--transactions", transaction_count // CLIENT_COUNT, source.url(OWNER),
                environment={"PGOPTIONS": "-c synchronous_commit=off"})
    source.run("VACUUM ANALYZE", "CHECKPOINT")


def _decode_backlog(source: Database) -> None:
    source.run("SELECT count(*) FROM pg_logical_slot_peek_binary_changes('decoding', NULL, NULL, "
               "'proto_version', '1', 'publication_names', 'decoding')")


def _measure_round(lab: Lab) -> tuple[Sample, Sample]:
    """Both read the same WAL."""
    row_count = lab.scaled(200_000, least=2000)
    own_rows = {table: SHAPE.own_rows(table) for table in TABLES}
    with lab.source.database() as source, lab.destination.database() as destination:
        SHAPE.load(source, row_count)
        config = SHAPE.config().replace("accept: {", "accept: {slots: [decoding], ")
        lab.tool.configure({"main": source, "s1": destination}, config)
        lab.tool.run("install")
        lab.tool.run("move", SHAPE.tenant, "--to", "s1", "--until", "backfill")
        source.run(f"CREATE PUBLICATION decoding FOR TABLE {', '.join(TABLES)}",
                   "SELECT pg_create_logical_replication_slot('decoding', 'pgoutput')")
        _write_backlog(source, row_count, lab.scaled(200_000, least=1000))
        baseline = timed(lambda: _decode_backlog(source))
        ours = lab.tool.timed("move", SHAPE.tenant, "--to", "s1", "--until", "replay")
        require(orders.fingerprint(destination, own_rows) == orders.fingerprint(source, own_rows),
                "the copy equals the source")
        return ours, baseline


def run(lab: Lab) -> Iterator[Result]:
    ours, baseline = zip(*(_measure_round(lab) for _ in range(lab.get_round_count())))
    yield Result("replay-other-tenants", ours, baseline, target=1 / 1.5)
