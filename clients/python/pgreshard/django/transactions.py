"""Pinned transactions on Django's own connections.

Inside one, `connections["default"]` is the shard's connection. So `transaction.atomic()`,
`transaction.on_commit()` and `connection.cursor()` act on the tenant's transaction unchanged.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TypeVar

from django import db
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from psycopg.pq import TransactionStatus

from ..errors import SplitTenantError, TransactionError
from ..locator import Locator, Target, format_identifier
from ..process_local import ProcessLocal
from ..route_cache import Identifier
from ..statements import Isolation, format_split_check, format_transaction_modes
from .options import get_options
from .references import wait_for_reference_rows
from .state import thread_state

T = TypeVar("T")


def _create_locator() -> Locator:
    options = get_options()
    return Locator(options.directory, options.shards, options.home, options.timeout, (db.Error,))


_locator = ProcessLocal(_create_locator)


@contextmanager
def pin_tenant(tenant: Identifier, key: Identifier | None = None, *,
               isolation: Isolation | None = None, read_only: bool = False) -> Iterator[None]:
    """An atomic block on the shard that owns `tenant`. Also a decorator."""
    with _pin(Target.create(tenant, key), format_transaction_modes(isolation, read_only), False):
        yield


@contextmanager
def pin_reads(tenant: Identifier, key: Identifier | None = None, *,
              isolation: Isolation | None = None) -> Iterator[None]:
    """A read-only atomic block. During a flip it runs on the destination, which may lag."""
    with _pin(Target.create(tenant, key), format_transaction_modes(isolation, True), True):
        yield


def for_each_shard(visit: Callable[[str], T]) -> dict[str, T]:
    """Calls `visit(shard)` in an unpinned atomic block on each shard in turn."""
    results = {}
    is_routing = get_options().is_routing
    for shard in _locator.get_or_create().list_shards() if is_routing else [DEFAULT_DB_ALIAS]:
        with _open_unpinned(shard):
            results[shard] = visit(shard)
    return results


def for_each_tenant(list_tenants: Callable[[], Iterable[Identifier]],
                    visit: Callable[[str], T], *, base_only: bool = False) -> dict[str, T]:
    """Calls `visit(tenant)`, pinned, once for each tenant that `list_tenants` finds on a shard.

    A split tenant raises SplitTenantError, unless `base_only` accepts a pin of its base alone.
    """
    def list_on_shard(shard: str) -> list[Identifier]:
        with _open_unpinned(shard):
            return list(list_tenants())

    if get_options().is_routing:
        tenants = _locator.get_or_create().list_tenants(list_on_shard)
    else:
        tenants = list(dict.fromkeys(map(format_identifier, list_tenants())))
    results = {}
    for tenant in tenants:
        with pin_tenant(tenant):
            if get_options().is_routing and not base_only:
                _reject_split_tenant(tenant)
            results[tenant] = visit(tenant)
    return results


def _reject_split_tenant(tenant: str) -> None:
    try:
        with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
            cursor.execute(format_split_check(tenant))
    except db.DataError as error:
        raise SplitTenantError(tenant) from error


def _pin(target: Target, modes: str, follows_flip: bool) -> AbstractContextManager[object]:
    if not get_options().is_routing or thread_state.target == target:
        return _open_savepoint()
    _require_no_transaction()
    prefix = f"SET TRANSACTION {modes}; " if modes else ""
    return _locator.get_or_create().begin_pinned(
        target, follows_flip, lambda shard, pin, _: _begin(shard, target, prefix + pin))


def _open_unpinned(shard: str) -> AbstractContextManager[object]:
    if not get_options().is_routing:
        return _open_savepoint()
    _require_no_transaction()
    return _locator.get_or_create().begin_unpinned(
        shard, lambda name, _: _begin(name, None, "SELECT"))


def _open_savepoint() -> AbstractContextManager[object]:
    block: AbstractContextManager[object] = transaction.atomic()
    return block


def _require_no_transaction() -> None:
    """A pin must be the first lock of its transaction, and no transaction spans shards."""
    for alias in (DEFAULT_DB_ALIAS, *get_options().shards):
        if connections[alias].in_atomic_block:
            raise TransactionError(f"cannot begin a pinned transaction inside another on database "
                                   f"{connections[alias].alias!r}; end that block first")


def _begin(shard: str, target: Target | None, first_statement: str) -> ExitStack:
    """Returns the open transaction, which commits when the stack exits."""
    try:
        with ExitStack() as stack:
            stack.enter_context(transaction.atomic(using=shard))
            with connections[shard].cursor() as cursor:
                cursor.execute(first_statement)
            # Before the caller's code, so that a 40001 of the wait is retried.
            wait_for_reference_rows(shard)
            stack.enter_context(_use_as_default(shard, target))
            open_transaction = stack.pop_all()
        return open_transaction
    except db.Error:
        for alias in (shard, get_options().home):
            connection = connections[alias]
            if connection.errors_occurred and connection.connection and not connection.is_usable():
                connection.close()
        raise


@contextmanager
def _use_as_default(shard: str, target: Target | None) -> Iterator[None]:
    """Exits before the commit, so on_commit() callbacks cannot use the shard unpinned."""
    original, connection = connections[DEFAULT_DB_ALIAS], connections[shard]
    connections[DEFAULT_DB_ALIAS] = connection
    thread_state.shard, thread_state.target = shard, target
    try:
        yield
        status = connection.connection.info.transaction_status
        if status == TransactionStatus.INERROR or connection.closed_in_transaction:
            raise TransactionError(f"the transaction on shard {shard!r} failed inside its block, "
                                   "and was rolled back; use atomic() around a statement whose "
                                   "error is caught")
        if not connection.needs_rollback:
            wait_for_reference_rows(shard)  # deferred foreign keys are checked at the commit
    finally:
        thread_state.shard = thread_state.target = None
        connections[DEFAULT_DB_ALIAS] = original
