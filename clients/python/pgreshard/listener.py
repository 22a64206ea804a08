"""The thread that keeps a route cache current."""

import json
import logging
import random
import selectors
import socket
import threading
import time
from contextlib import closing
from typing import Any

import psycopg
from psycopg import pq

from .connection_settings import add_default_timeouts
from .route_cache import Route, RouteCache, Split

_logger = logging.getLogger("pgreshard")

_HEARTBEAT_INTERVAL = 5.0
_QUERY_TIMEOUT = 10.0
_MIN_RECONNECT_DELAY = 0.1
_MAX_RECONNECT_DELAY = 5.0

# Each query returns one JSON value, which decodes far faster than a row for each tenant.
_SELECT_HOME = "SELECT to_json(write_shard) FROM pgreshard.route(gen_random_uuid()::text)"
_SELECT_SPLITS = """
    SELECT coalesce(json_agg(json_build_array(tenant, buckets, definition ->> 'key_type')), '[]')
    FROM pgreshard.splits"""
_SELECT_ROUTES = """
    SELECT coalesce(json_agg(json_build_array(read_shard, write_shard, parts, epochs)), '[]')
    FROM (SELECT read_shard, write_shard, array_agg(tenant) AS parts, array_agg(epoch) AS epochs
          FROM pgreshard.routes WHERE epoch > 0 OR read_shard <> write_shard GROUP BY 1, 2) g"""


class _ListenerClosed(Exception):
    """Unwinds the thread after close()."""


class Listener:
    """Listens, then loads, so that it misses no change. Does both again after any failure."""

    def __init__(self, conninfo: str, cache: RouteCache) -> None:
        self._conninfo = add_default_timeouts(conninfo)
        self._cache = cache
        self._first_attempt_ended = threading.Event()
        self._closed = threading.Event()
        self._reconnect_delay = _MIN_RECONNECT_DELAY
        self._wakeup_reader, self._wakeup_writer = socket.socketpair()
        self._thread = threading.Thread(target=self._run, name="pgreshard-listener", daemon=True)
        self._thread.start()

    def wait_for_first_attempt(self, timeout: float) -> None:
        self._first_attempt_ended.wait(timeout)

    def close(self) -> None:
        self._closed.set()
        self._wakeup_writer.shutdown(socket.SHUT_WR)
        self._thread.join()
        self._wakeup_writer.close()
        self._wakeup_reader.close()

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                with closing(psycopg.connect(self._conninfo, client_encoding="UTF8")) as connection:
                    self._follow_routes(connection.pgconn)
            except _ListenerClosed:
                return
            except (psycopg.Error, OSError) as error:
                _logger.warning("cannot read routes from the directory; reconnecting: %s", error)
            self._first_attempt_ended.set()
            self._closed.wait(self._reconnect_delay * random.uniform(0.5, 1))
            self._reconnect_delay = min(self._reconnect_delay * 2, _MAX_RECONNECT_DELAY)

    def _follow_routes(self, connection: pq.abc.PGconn) -> None:
        self._fetch_json(connection, "LISTEN pgreshard_routes")
        self._cache.home = self._fetch_json(connection, _SELECT_HOME)
        self._load_splits(connection)
        self._load_routes(connection)
        self._first_attempt_ended.set()
        self._reconnect_delay = _MIN_RECONNECT_DELAY
        while True:
            deadline = time.monotonic() + _HEARTBEAT_INTERVAL
            while not self._apply_notifications(connection) and self._receive(connection, deadline):
                pass
            # Also the heartbeat, and the only way to learn that a split has ended.
            self._load_splits(connection)

    def _load_routes(self, connection: pq.abc.PGconn) -> None:
        routes: dict[str, Route] = {}
        for read_shard, write_shard, parts, epochs in self._fetch_json(connection, _SELECT_ROUTES):
            # Tenants that cut over together share one object.
            by_epoch = {epoch: Route(read_shard, write_shard, epoch) for epoch in set(epochs)}
            routes.update(zip(parts, map(by_epoch.__getitem__, epochs)))
        self._cache.replace_routes(routes)

    def _load_splits(self, connection: pq.abc.PGconn) -> None:
        self._cache.replace_splits({tenant: Split(bucket_count, key_type) for tenant, bucket_count,
                                    key_type in self._fetch_json(connection, _SELECT_SPLITS)})

    def _apply_notifications(self, connection: pq.abc.PGconn) -> bool:
        """Returns whether a notification named a bucket, whose split may be new."""
        has_bucket = False
        while notification := connection.notifies():
            try:
                change = json.loads(notification.extra)
                route = Route(str(change["read"]), str(change["write"]), int(change["epoch"]))
                part = str(change["tenant"])
            except (ValueError, KeyError, TypeError):  # any role may notify on any channel
                _logger.warning("ignoring a notification that is no route: %r", notification.extra)
                continue
            self._cache.apply_notification(part, route)
            has_bucket |= "#" in part
        return has_bucket

    def _fetch_json(self, connection: pq.abc.PGconn, statement: str) -> Any:
        """Uses libpq directly, because psycopg has no client-side timeout for a query."""
        deadline = time.monotonic() + _QUERY_TIMEOUT
        connection.send_query(statement.encode())
        value = None
        while True:
            while connection.is_busy():
                if not self._receive(connection, deadline):
                    raise TimeoutError(f"no reply in {_QUERY_TIMEOUT:g} s")
            result = connection.get_result()
            if result is None:
                return value
            if result.status == pq.ExecStatus.FATAL_ERROR:
                raise psycopg.OperationalError(pq.error_message(result))
            if result.ntuples:
                value = json.loads(result.get_value(0, 0) or "null")

    def _receive(self, connection: pq.abc.PGconn, deadline: float) -> bool:
        """Reads from the server once. Returns False if nothing has arrived by `deadline`."""
        timeout = deadline - time.monotonic()
        with selectors.DefaultSelector() as selector:
            selector.register(connection.socket, selectors.EVENT_READ)
            selector.register(self._wakeup_reader, selectors.EVENT_READ)
            is_readable = timeout > 0 and bool(selector.select(timeout))
        if self._closed.is_set():
            raise _ListenerClosed
        connection.consume_input()
        return is_readable
