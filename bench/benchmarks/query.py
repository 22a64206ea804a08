"""Reports over two shards, against running the same SQL on each shard in turn."""

from collections.abc import Iterator

from ..lab import orders
from ..lab.postgres import OWNER, Database
from ..lab.results import Result, Sample, timed
from ..lab.system import require, run as run_program
from ..lab.trials import Lab, Shards

QUERIES = {
    "monthly report": """
        SELECT date_trunc('month', placed_at)::date AS month, status, sum(quantity * price)
        FROM orders o JOIN order_items i ON (i.tenant_id = o.tenant_id AND i.order_id = o.id)
        GROUP BY 1, 2 ORDER BY 1, 2""",
    "top 100": "SELECT tenant_id, id, price FROM order_items ORDER BY 3 DESC, 1, 2 LIMIT 100",
    "one tenant": "SELECT status, sum(total) FROM orders WHERE tenant_id = 7 GROUP BY 1 ORDER BY 1",
    "export": "SELECT * FROM orders ORDER BY tenant_id, id",
    "over views": """
        SELECT count(*) FROM orders WHERE status = 'paid' AND total > (
            SELECT avg(balance) + 90 FROM customers)""",
}


def run_psql_csv(database: Database, sql: str) -> str:
    return run_program("psql", "--no-psqlrc", "--csv", "--command", sql, database.url(OWNER))


def enable_fdw_views(lab: Lab, shards: Shards) -> None:
    shards.source.run("CREATE EXTENSION postgres_fdw SCHEMA pgreshard",
                      f"GRANT USAGE ON FOREIGN DATA WRAPPER postgres_fdw TO {OWNER}")
    lab.tool.run("query", QUERIES["over views"], code=1)
    shards.source.run(f"ALTER USER MAPPING FOR {OWNER} SERVER pgreshard_s1 "
                      "OPTIONS (ADD password_required 'false')")


def measure(lab: Lab, shards: Shards, name: str, answer: str) -> Result:
    sql = QUERIES[name]

    # It leaves the merging to the reader, so it does less than `query`.
    def run_sequentially() -> Sample:
        return timed(lambda: [run_psql_csv(each, sql)
                              for each in (shards.source, shards.destination)])

    require(lab.tool.run("query", "--csv", sql) == answer,
            f"{name} answers as the unsharded database did")
    return lab.compare(f"query, {name}", lambda: lab.tool.timed("query", "--csv", sql),
                       run_sequentially)


def run(lab: Lab) -> Iterator[Result]:
    # The large tenant has as many rows as all the small ones, so the shards are even.
    with lab.shards(full_size=len(orders.SMALL_TENANTS) * orders.SMALL_CUSTOMERS) as shards:
        answers = {name: run_psql_csv(shards.source, sql) for name, sql in QUERIES.items()}
        lab.install(shards)
        lab.tool.run("move", orders.LARGE_TENANT, "--to", "s1")
        lab.tool.run("cleanup", "--now")
        enable_fdw_views(lab, shards)
        shards.settle()
        for name, answer in answers.items():
            yield measure(lab, shards, name, answer)
