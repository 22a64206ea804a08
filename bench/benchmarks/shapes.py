"""Whole moves on other shapes of data, small and large. $SHAPES chooses some, as in uuid,wide."""

import os
from collections.abc import Iterator

from ..lab import orders
from ..lab.postgres import Database
from ..lab.results import Result
from ..lab.shapes import Shape, compare_moves, from_file
from ..lab.slow_link import proxy_with_latency
from ..lab.trials import Lab


def _make_orders_shape(database: Database, rows: int) -> None:
    orders.load(database, max(orders.SMALL_CUSTOMERS, rows // 41))


SHAPES = {
    "uuid": Shape(from_file("uuid")),
    "joins": Shape(from_file("joins"),
                   parents={"tasks": ("projects", "project_id"), "remarks": ("tasks", "task_id")}),
    "wide": Shape(from_file("wide")),
    "tables": Shape(from_file("tables")),
    "sparse": Shape(from_file("sparse")),
    "slow-link": Shape(_make_orders_shape,
                       link=lambda source: proxy_with_latency(source, round_trip=0.002)),
    "tiny-tenant": Shape(_make_orders_shape, tenant=orders.SMALL_TENANTS[500]),
}


def run(lab: Lab) -> Iterator[Result]:
    for name in os.environ.get("SHAPES", ",".join(SHAPES)).split(","):
        yield from compare_moves(lab, name, SHAPES[name])
