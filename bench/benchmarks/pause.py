"""The longest stall of a client of PgBouncer at cutover, against a scripted native one."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial

from ..lab import library, native, orders
from ..lab.orders import LARGE_TENANT
from ..lab.pooler import Pooler, pooler
from ..lab.postgres import APP, Database, Session
from ..lab.results import Result, Sample
from ..lab.system import require
from ..lab.trials import Lab, Shards

# Copies the tenant, and yields the cutover.
Preparation = Callable[[Lab, Shards, Pooler], AbstractContextManager[Callable[[], object]]]
CLIENT_COUNT = 8


def _repoint_alias(shards: Shards, target: Database, router: Pooler, console: Session,
                   shared_pool: bool) -> None:
    entries = {f"pool_{shard.port}": shard for shard in (shards.source, shards.destination)}
    text = "".join(f"{name} = host=127.0.0.1 port={shard.port} dbname={shard.name}\n"
                   for name, shard in entries.items())
    address = (f"port={router.port} dbname=pool_{target.port}" if shared_pool
               else f"host=127.0.0.1 port={target.port} dbname={target.name}")
    router.aliases.write_text(f"{text}{router.alias(LARGE_TENANT).name} = {address}\n")
    console.run("RELOAD")


def _warm_up_pool(shard: Database, router: Pooler) -> None:
    with ExitStack() as stack:
        sessions = [stack.enter_context(Database(router.port, f"pool_{shard.port}").session(APP))
                    for _ in range(CLIENT_COUNT)]
        for session in sessions:
            session.run("BEGIN", *(f"SELECT FROM {table} LIMIT 0" for table in orders.TABLES))
        for session in sessions:
            session.run("COMMIT")


@contextmanager
def _cut_over_with_pgreshard(lab: Lab, shards: Shards,
                             router: Pooler) -> Iterator[Callable[[], object]]:
    lab.install(shards, router.config([LARGE_TENANT]))
    lab.tool.run("move", LARGE_TENANT, "--to", "s1", "--until", "verify")
    yield lambda: lab.tool.run("cutover", LARGE_TENANT)


@contextmanager
def _cut_over_with_script(_: Lab, shards: Shards, router: Pooler,
                          shared_pool: bool = False) -> Iterator[Callable[[], object]]:
    alias = router.alias(LARGE_TENANT).name
    orders.create_schema(shards.destination)
    with (native.subscription(shards.source, shards.destination, LARGE_TENANT) as stream,
          router.console.session() as console):
        def cut_over() -> None:
            stream.catch_up(poll_interval=0.001)
            console.run(f"PAUSE {alias}")
            stream.catch_up(poll_interval=0.0005)
            stream.copy_sequences()
            _repoint_alias(shards, shards.destination, router, console, shared_pool)
            console.run(f"RESUME {alias}")

        _repoint_alias(shards, shards.source, router, console, shared_pool)
        if shared_pool:
            _warm_up_pool(shards.destination, router)
        yield cut_over


@contextmanager
def _pause_without_move(_: Lab, shards: Shards, router: Pooler) -> Iterator[Callable[[], object]]:
    """The floor: the alias only reconnects, to the shared pool that it was on."""
    alias = router.alias(LARGE_TENANT).name
    with router.console.session() as console:
        def reconnect() -> None:
            for command in (f"PAUSE {alias}", "RELOAD", f"RESUME {alias}"):
                console.run(command)

        _repoint_alias(shards, shards.source, router, console, shared_pool=True)
        yield reconnect


def _measure_stall(lab: Lab, prepare: Preparation) -> Sample:
    with (lab.shards(10_000) as shards, pooler(lab.directory) as router,
          prepare(lab, shards, router) as cut_over):
        shards.settle()
        with orders.shoppers(router.alias(LARGE_TENANT), LARGE_TENANT, shards.customers,
                             lab.scaled(1000, least=100), CLIENT_COUNT,
                             lab.directory) as shoppers:
            began = time.time()
            cut_over()
            time.sleep(0.5)  # the first checkouts on new backends are slow too
            ended = time.time()
        owner = shards.source if prepare is _pause_without_move else shards.destination
        traces = orders.count_checkout_rows(owner, LARGE_TENANT, shards.customers)
        require(set(traces) == {len(shoppers.checkouts)}, "the owner has every checkout")
        return Sample(shoppers.get_max_stall(began, ended) * 1000)


def run(lab: Lab) -> Iterator[Result]:
    variants: list[Preparation] = [_cut_over_with_pgreshard, _cut_over_with_script,
                                   partial(_cut_over_with_script, shared_pool=True)]
    ours, script, pooled_script = zip(*([_measure_stall(lab, variant) for variant in variants]
                                        for _ in range(lab.get_round_count(20))))
    yield Result("pause", ours, script, target=3, unit="ms")
    yield Result("pause, shared pool", ours, pooled_script, unit="ms")
    yield lab.repeat("pause, PgBouncer alone", lambda: _measure_stall(lab, _pause_without_move),
                     "ms", rounds=10)
    yield lab.compare("pause, library", lambda: library.measure_stall(lab),
                      lambda: _measure_stall(lab, _cut_over_with_script), target=3, unit="ms",
                      rounds=20)
