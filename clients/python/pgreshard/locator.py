"""Finds the shard on which a transaction can begin. Knows no connection pool and no framework."""

import json
import math
import random
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from .errors import PinTimeoutError, UnknownShardError
from .listener import Listener
from .route_cache import Identifier, RouteCache
from .statements import format_pin, format_pin_call

T = TypeVar("T")

_STARTUP_TIMEOUT = 2.0
# After this long on one shard, an attempt ends and the route is looked up again.
_MAX_ATTEMPT_TIMEOUT = 1.0
_MIN_RETRY_DELAY = 0.001
_MAX_RETRY_DELAY = 0.1
# Prefixes of SQLSTATEs: a cutover, a conflict, a lock timeout, a lost or a refused connection.
_TRANSIENT_SQLSTATES = ("RS002", "40001", "40P01", "55P03", "08", "57P0", "53300")


def format_identifier(value: Identifier) -> str:
    """Rejects other types: `str(None)` or `str(model)` would be an unknown tenant, on home."""
    if isinstance(value, bool) or not isinstance(value, (str, int, UUID)):
        raise TypeError(f"a tenant or key is a str, int or UUID, not {type(value).__name__}")
    return str(value)


class Target(NamedTuple):
    """What a transaction pins."""
    tenant: str
    key: str | None

    @classmethod
    def create(cls, tenant: Identifier, key: Identifier | None) -> "Target":
        return cls(format_identifier(tenant), None if key is None else format_identifier(key))


def _get_diagnostics(error: BaseException) -> Any:
    """psycopg and psycopg2 both have `diag`. Django makes their error the cause of its own."""
    return getattr(error, "diag", None) or getattr(error.__cause__, "diag", None)


class Locator:
    """The route cache of one process, and the loop that follows redirects.

    A `begin` callback begins a transaction on the given shard, or raises and leaves none open.
    `driver_errors` are the base classes of its database errors.
    """

    def __init__(self, directory: str, shards: Sequence[str], home: str, timeout: float,
                 driver_errors: tuple[type[Exception], ...]) -> None:
        if home not in shards:
            raise UnknownShardError(home)
        if not 0 < timeout < math.inf:
            raise ValueError(f"timeout is {timeout!r}; expected a positive number of seconds")
        self.cache = RouteCache(home)
        self._shards = shards
        self._timeout = timeout
        self._driver_errors = driver_errors
        self._listener = Listener(directory, self.cache)
        self._listener.wait_for_first_attempt(_STARTUP_TIMEOUT)

    def close(self) -> None:
        self._listener.close()

    def begin_pinned(self, target: Target, follows_flip: bool,
                     begin: Callable[[str, str, float], T]) -> T:
        """Calls `begin(shard, pin_statement, timeout)` until the pin succeeds."""
        pin_call = format_pin_call(target.tenant, target.key, follows_flip)

        def get_cached_shard() -> str:
            route = self.cache.get_route(*target)
            return route.read_shard if follows_flip else route.write_shard

        def begin_on(shard: str, timeout: float) -> T:
            try:
                return begin(shard, format_pin(pin_call, timeout), timeout)
            except self._driver_errors:
                # The write shard can always serve a read, and a flip's destination may be down.
                if follows_flip:
                    self.cache.end_flip(self.cache.get_part(*target), shard)
                raise

        return self._retry(f"pin tenant {target.tenant!r}", get_cached_shard, begin_on)

    def begin_unpinned(self, shard: str, begin: Callable[[str, float], T]) -> T:
        """Calls `begin(shard, timeout)` until the shard answers."""
        return self._retry("begin a transaction", lambda: shard, begin)

    def list_shards(self) -> Sequence[str]:
        """Raises rather than let a job skip the tenants of a shard that is not configured."""
        if unknown := self.cache.get_shard_names().difference(self._shards):
            raise UnknownShardError(min(unknown))
        return self._shards

    def list_tenants(self, list_on_shard: Callable[[str], Iterable[Identifier]]) -> list[str]:
        """Each tenant once, though old and partial copies appear on several shards.

        A tenant could leave a shard that is read late for one that was read early. The second
        pass, in reverse order, finds it there.
        """
        shards = list(self.list_shards())
        return list(dict.fromkeys(format_identifier(tenant) for shard in shards + shards[-2::-1]
                                  for tenant in list_on_shard(shard)))

    def _retry(self, action: str, get_cached_shard: Callable[[], str],
               begin: Callable[[str, float], T]) -> T:
        deadline = time.monotonic() + self._timeout
        delay = _MIN_RETRY_DELAY
        shard = get_cached_shard()
        tried_shards = set()
        while True:
            if shard not in self._shards:
                raise UnknownShardError(shard)
            tried_shards.add(shard)
            try:
                return begin(shard, min(max(deadline - time.monotonic(), _MIN_RETRY_DELAY),
                                        _MAX_ATTEMPT_TIMEOUT))
            except self._driver_errors as error:
                diagnostics = _get_diagnostics(error)
                sqlstate = diagnostics.sqlstate if diagnostics else None
                if sqlstate == "RS001":
                    next_shard = self._learn_redirect(diagnostics.message_detail)
                elif sqlstate is None or sqlstate.startswith(_TRANSIENT_SQLSTATES):
                    next_shard = get_cached_shard()
                else:
                    raise
                if time.monotonic() >= deadline:
                    raise PinTimeoutError(
                        f"could not {action} in {self._timeout:g} s; see `pgreshard status`. "
                        f"The last error, on shard {shard!r}: {error}") from error
            shard = next_shard
            if shard in tried_shards:
                time.sleep(delay * random.uniform(0.5, 1))
                delay = min(delay * 2, _MAX_RETRY_DELAY)

    def _learn_redirect(self, detail: str) -> str:
        redirect = json.loads(detail)
        owner: str = redirect["shard"]
        self.cache.apply_redirect(redirect["tenant"], owner, redirect["epoch"] or 0)
        return owner
