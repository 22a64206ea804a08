"""Pinned transactions on psycopg 3, with a connection pool for each shard."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, TypeVar

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row
from psycopg_pool import ConnectionPool

from .connection_settings import add_default_timeouts
from .errors import Error, ReferenceTimeoutError, SplitTenantError, TransactionError
from .locator import Locator, Target
from .process_local import ProcessLocal
from .route_cache import Identifier, Route
from .statements import (SELECT_COMMIT_POSITION, Isolation, format_reference_wait,
                         format_split_check, format_transaction_modes)

T = TypeVar("T")

# The pool doubles its reconnection delay without a limit, so it starts over after this long.
_RECONNECT_TIMEOUT = 2.0


class Connection(psycopg.Connection[Any]):
    """Its transaction ends with the `with` block. `transaction()` makes a savepoint."""

    def commit(self) -> NoReturn:
        raise TransactionError("commit() would release the pin; leave the `with` block instead")

    def rollback(self) -> NoReturn:
        raise TransactionError("rollback() would release the pin; raise an exception instead")


@dataclass(frozen=True)
class _Transaction:
    shard: str
    pool: ConnectionPool
    connection: Connection

    def release(self) -> None:
        """Rolls back unless the transaction has ended, and returns the connection to its pool."""
        try:
            if self.connection.info.transaction_status in (TransactionStatus.INTRANS,
                                                           TransactionStatus.INERROR):
                with suppress(psycopg.Error):  # the pool replaces a broken connection
                    self.connection.execute("ROLLBACK", prepare=False)
        finally:
            self.pool.putconn(self.connection)

    def commit(self) -> None:
        # COMMIT would report no error in either state.
        if self.connection.info.transaction_status in (TransactionStatus.IDLE,
                                                       TransactionStatus.INERROR):
            raise TransactionError(f"the transaction on shard {self.shard!r} failed or ended "
                                   "inside its `with` block; use connection.transaction() around "
                                   "a statement whose error is caught")
        self.connection.execute("COMMIT", prepare=False)

    def fetch_column(self, query: str) -> list[Any]:
        with self.connection.cursor(row_factory=tuple_row) as cursor:
            return [row[0] for row in cursor.execute(query.encode(), prepare=False)]


@dataclass(frozen=True)
class _ProcessState:
    pools: Mapping[str, ConnectionPool]
    # For reference transactions, whose callers may hold every connection of home's own pool.
    reference_pools: Mapping[str, ConnectionPool]
    locator: Locator


class Fleet:
    """One for the whole application. Thread-safe; after fork() it opens its own connections.

    `directory` and the values of `shards` are libpq connection strings. `home` is used until the
    directory has answered, and defaults to the first shard. `timeout` bounds the wait for a pinned
    transaction, and `reference_timeout` that for reference rows, in seconds. Each pool has
    `min_size` to `max_size` connections, and calls `configure` on each new one.
    """

    def __init__(self, directory: str, shards: Mapping[str, str], *, home: str | None = None,
                 timeout: float = 10, reference_timeout: float = 5, min_size: int = 2,
                 max_size: int = 10,
                 configure: Callable[[psycopg.Connection[Any]], None] | None = None) -> None:
        if not shards:
            raise ValueError("shards is empty; expected a connection string for each shard's name")
        if not 1 <= min_size <= max_size:
            raise ValueError(f"min_size is {min_size}; expected 1 to max_size ({max_size})")
        conninfos = {name: add_default_timeouts(conninfo) for name, conninfo in shards.items()}

        def create_pool(shard: str, warm_count: int) -> ConnectionPool:
            # Prepared statements are session state, which a transaction pooler may not keep.
            return ConnectionPool(
                conninfos[shard], name=f"pgreshard-{shard}", open=True, connection_class=Connection,
                kwargs={"autocommit": True, "prepare_threshold": None}, configure=configure,
                min_size=warm_count, max_size=max_size, num_workers=1,
                reconnect_timeout=_RECONNECT_TIMEOUT, reconnect_failed=lambda pool: pool.check())

        def create_state() -> _ProcessState:
            locator = Locator(directory, list(conninfos), home or next(iter(conninfos)), timeout,
                              (psycopg.Error,))
            return _ProcessState({shard: create_pool(shard, min_size) for shard in conninfos},
                                 {shard: create_pool(shard, 0) for shard in conninfos}, locator)

        self._reference_timeout = reference_timeout
        self._is_closed = False
        self._enclosing: ContextVar[tuple[Target, _Transaction] | None] = ContextVar(
            "pgreshard_transaction", default=None)
        self._state = ProcessLocal(create_state)
        self._state.get_or_create()

    def __enter__(self) -> "Fleet":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connections of this process."""
        was_closed, self._is_closed = self._is_closed, True
        if not was_closed and (state := self._state.get_if_created()):
            state.locator.close()
            for pool in (*state.pools.values(), *state.reference_pools.values()):
                pool.close()

    def get_route(self, tenant: Identifier, key: Identifier | None = None) -> Route:
        """The cached route, which may be stale."""
        return self._get_state().locator.cache.get_route(*Target.create(tenant, key))

    def transaction(self, tenant: Identifier, key: Identifier | None = None, *,
                    isolation: Isolation | None = None,
                    read_only: bool = False) -> AbstractContextManager[Connection]:
        """A transaction on the shard that owns `tenant`, or the bucket of `key` if it is split.

        The block runs once. It commits at its end, and rolls back on an exception.
        """
        return self._pin(Target.create(tenant, key), format_transaction_modes(isolation, read_only),
                         follows_flip=False)

    def read(self, tenant: Identifier, key: Identifier | None = None, *,
             isolation: Isolation | None = None) -> AbstractContextManager[Connection]:
        """A read-only transaction. During a flip it runs on the destination, which may lag."""
        return self._pin(Target.create(tenant, key), format_transaction_modes(isolation, True),
                         follows_flip=True)

    @contextmanager
    def reference_transaction(self, tenant: Identifier | None = None,
                              key: Identifier | None = None) -> Iterator[Connection]:
        """A transaction on home. After its commit, waits until its rows are on `tenant`'s shard.

        `tenant` defaults to that of the enclosing transaction. With neither, nothing is awaited.
        """
        target = None if tenant is None else Target.create(tenant, key)
        state, enclosing = self._get_state(), self._enclosing.get()
        # The enclosing transaction may hold a lock, in a deadlock that the server cannot see.
        setup = f"SET LOCAL lock_timeout = '{self._reference_timeout:.3f} s'" if enclosing else ""
        with self._open_unpinned(state.locator.cache.home, state.reference_pools, setup) as home:
            yield home.connection
            home.commit()
            position = home.fetch_column(SELECT_COMMIT_POSITION)[0]
        if enclosing and target in (None, enclosing[0]):
            self._wait_for_reference(enclosing[1], position)
        elif target:
            transaction = self._begin_pinned(target, "ISOLATION LEVEL READ COMMITTED", False)
            try:
                self._wait_for_reference(transaction, position)
            finally:
                transaction.release()

    def for_each_shard(self, visit: Callable[[str, Connection], T]) -> dict[str, T]:
        """Calls `visit(shard, connection)` in one unpinned transaction on each shard in turn."""
        results = {}
        for shard in self._get_state().locator.list_shards():
            with self._open_unpinned(shard, self._get_state().pools) as transaction:
                results[shard] = visit(shard, transaction.connection)
                transaction.commit()
        return results

    def for_each_tenant(self, query: str, visit: Callable[[str, Connection], T], *,
                        base_only: bool = False) -> dict[str, T]:
        """Calls `visit(tenant, connection)` once for each tenant that `query` selects on any shard.

        Each call has a pinned transaction of its own. A split tenant raises SplitTenantError,
        unless `base_only` accepts a pin of its base alone.
        """
        def list_on_shard(shard: str) -> list[Identifier]:
            with self._open_unpinned(shard, self._get_state().pools) as transaction:
                return transaction.fetch_column(query)

        results = {}
        for tenant in self._get_state().locator.list_tenants(list_on_shard):
            with self.transaction(tenant) as connection:
                if not base_only:
                    try:
                        connection.execute(format_split_check(tenant).encode(), prepare=False)
                    except psycopg.errors.InvalidParameterValue as error:
                        raise SplitTenantError(tenant) from error
                results[tenant] = visit(tenant, connection)
        return results

    def _get_state(self) -> _ProcessState:
        if self._is_closed:
            raise Error("the Fleet is closed")
        return self._state.get_or_create()

    @staticmethod
    def _begin(pools: Mapping[str, ConnectionPool], modes: str, shard: str, statement: str,
               timeout: float) -> _Transaction:
        pool = pools[shard]
        connection = pool.getconn(timeout)
        assert isinstance(connection, Connection)
        transaction = _Transaction(shard, pool, connection)
        try:
            connection.execute(f"BEGIN {modes}; {statement}", prepare=False)
        except BaseException:
            transaction.release()
            raise
        return transaction

    def _begin_pinned(self, target: Target, modes: str, follows_flip: bool) -> _Transaction:
        state = self._get_state()
        return state.locator.begin_pinned(target, follows_flip,
                                          partial(self._begin, state.pools, modes))

    @contextmanager
    def _pin(self, target: Target, modes: str, follows_flip: bool) -> Iterator[Connection]:
        transaction = self._begin_pinned(target, modes, follows_flip)
        token = self._enclosing.set((target, transaction))
        try:
            yield transaction.connection
            transaction.commit()
        finally:
            transaction.release()
            self._enclosing.reset(token)

    @contextmanager
    def _open_unpinned(self, shard: str, pools: Mapping[str, ConnectionPool],
                       setup: str = "") -> Iterator[_Transaction]:
        transaction = self._get_state().locator.begin_unpinned(
            shard, lambda name, timeout: self._begin(pools, "", name, setup, timeout))
        try:
            yield transaction
        finally:
            transaction.release()

    def _wait_for_reference(self, transaction: _Transaction, position: str) -> None:
        statement = format_reference_wait(position, self._reference_timeout)
        if not transaction.fetch_column(statement)[0]:
            raise ReferenceTimeoutError(transaction.shard, self._reference_timeout)
