"""check, plan, status and route with 100,000 tenants, half of them in their hold."""

from collections.abc import Iterator
from functools import partial

from ..lab import orders
from ..lab.postgres import OWNER, Database
from ..lab.results import Result
from ..lab.system import require
from ..lab.trials import Lab


def _load(database: Database, tenants: int) -> None:
    """Each has 1 to 5 customers, with an order each."""
    orders.create_schema(database)
    database.run(
        f"INSERT INTO tenants SELECT t, 'tenant-' || t FROM generate_series(1, {tenants}) t",
        """SET session_replication_role = replica;
           INSERT INTO customers (tenant_id, email, profile)
           SELECT tenant_id, i || '@example.com', '{}'
           FROM tenants, generate_series(0, tenant_id % 5) i;
           INSERT INTO orders (tenant_id, customer_id, status, total)
           SELECT tenant_id, id, 'new', 1 FROM customers""", role=OWNER)
    database.run("VACUUM ANALYZE")


def _record_holds(directory: Database, tenants: int) -> None:
    """Writes only what status and route read: moving them all would take most of an hour."""
    directory.run(f"""
        WITH waves AS (
            INSERT INTO pgreshard.moves (source, destination, together)
            SELECT 'main', 's1', false FROM generate_series(1, {tenants}, 1000) RETURNING id)
        INSERT INTO pgreshard.move_tenants (move, tenant, stage, complete, goal, standby,
                                            hold_until, pause_ms)
        SELECT id, t, 'hold', true, 'done', false, now() + '1 day', 5
        FROM waves, generate_series(id * 1000 - 999, least(id * 1000, {tenants})) t""", f"""
        UPDATE pgreshard.tenant_routes SET shard = 's1', epoch = 1, attempt = 1
        WHERE tenant::bigint <= {tenants}""", "VACUUM ANALYZE")


def run(lab: Lab) -> Iterator[Result]:
    tenants = lab.scaled(100_000, least=100)

    def measure(name: str, *words: str) -> Result:
        return lab.repeat(f"tenants, {name}", partial(lab.tool.timed, *words))

    with lab.source.database() as source, lab.destination.database() as destination:
        _load(source, tenants)
        lab.tool.configure({"main": source, "s1": destination}, orders.CONFIG)
        lab.tool.run("install")
        yield measure("check", "check")
        yield measure("plan", "plan", "-o", "plan.yaml")
        after = [shard["after"]["bytes"] for shard in lab.tool.json("plan")["shards"]]
        require(max(after) < 1.1 * sum(after) / 2, "the plan evens the shards out")
        yield measure("dry run", "apply", "plan.yaml", "--dry-run")
        yield measure("place", "place", str(tenants + 1), "--dry-run")

        _record_holds(source, tenants // 2)
        require(lab.tool.json("route", 7)["write"] == "s1", "the route is the recorded one")
        yield measure("status", "status")
        yield measure("status --json", "status", "--json")
        yield measure("route", "route", "7")
