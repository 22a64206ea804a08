"""The last known route of each tenant. A stale entry costs a redirect, and nothing else."""

import hashlib
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple
from uuid import UUID

Identifier = str | int | UUID


class Route(NamedTuple):
    read_shard: str
    write_shard: str
    epoch: int


class Split(NamedTuple):
    bucket_count: int
    key_type: str

    def get_bucket(self, key: str) -> int:
        with suppress(ValueError):  # the shard reports an invalid key
            if self.key_type == "bigint":
                key = str(int(key))
            elif self.key_type == "uuid":
                key = str(UUID(key))
        return hashlib.sha256(key.encode()).digest()[0] % self.bucket_count


class RouteCache:
    """Thread-safe. A part is a tenant, or a bucket of a split tenant such as `42#25`."""

    def __init__(self, home: str) -> None:
        self.home = home
        self._splits: Mapping[str, Split] = {}
        self._routes: dict[str, Route] = {}
        self._lock = threading.Lock()

    def get_part(self, tenant: str, key: str | None) -> str:
        split = self._splits.get(tenant)
        return tenant if split is None or key is None else f"{tenant}#{split.get_bucket(key)}"

    def get_route(self, tenant: str, key: str | None) -> Route:
        # Epoch -1 is below that of any redirect, which corrects a wrong `home`.
        return self._routes.get(self.get_part(tenant, key)) or Route(self.home, self.home, -1)

    def get_shard_names(self) -> set[str]:
        with self._lock:
            return {self.home} | {route.write_shard for route in self._routes.values()}

    def replace_routes(self, routes: dict[str, Route]) -> None:
        with self._lock:
            self._routes = routes

    def replace_splits(self, splits: Mapping[str, Split]) -> None:
        """Drops the buckets of each split that has ended, which the directory does not announce."""
        with self._lock:
            for tenant in self._splits.keys() - splits.keys():
                for bucket in range(self._splits[tenant].bucket_count):
                    self._routes.pop(f"{tenant}#{bucket}", None)
            self._splits = splits

    def apply_notification(self, part: str, route: Route) -> None:
        """A flip keeps the epoch, so an equal epoch replaces the entry."""
        with self._lock:
            cached = self._routes.get(part)
            if cached is None or route.epoch >= cached.epoch:
                self._routes[part] = route

    def apply_redirect(self, part: str, owner: str, epoch: int) -> None:
        with self._lock:
            cached = self._routes.get(part)
            if cached is None or epoch > cached.epoch:
                self._routes[part] = Route(owner, owner, epoch)

    def end_flip(self, part: str, failed_shard: str) -> None:
        """The directory does not announce that a read lease has expired."""
        with self._lock:
            cached = self._routes.get(part)
            if cached and cached.read_shard == failed_shard:
                self._routes[part] = cached._replace(read_shard=cached.write_shard)
