"""The library's own errors. Those of the caller's statements pass through unchanged."""


class Error(Exception):
    """The base class of the errors below."""


class PinTimeoutError(Error):
    """No transaction could begin within the timeout. The caller's code has not run."""


class UnknownShardError(Error):
    """A route leads to a shard that has no connection settings."""

    def __init__(self, shard: str) -> None:
        super().__init__(shard)
        self.shard = shard

    def __str__(self) -> str:
        return (f"shard {self.shard!r} has no connection settings; "
                "add it to the shards of this application")


class ReferenceTimeoutError(Error):
    """Reference rows were committed on home, but have not reached the tenant's shard."""

    def __init__(self, shard: str, timeout: float) -> None:
        super().__init__(shard, timeout)
        self.shard = shard
        self.timeout = timeout

    def __str__(self) -> str:
        return (f"reference rows were committed on home, but did not reach shard {self.shard!r} in "
                f"{self.timeout:g} s; check that `pgreshard worker` is running")


class SplitTenantError(Error):
    """`for_each_tenant` has reached a split tenant, whose buckets its pin does not cover."""

    def __init__(self, tenant: str) -> None:
        super().__init__(tenant)
        self.tenant = tenant

    def __str__(self) -> str:
        return (f"tenant {self.tenant!r} is split, and a pin with no key does not cover its "
                "buckets; omit it from the list and pin it by key, or pass base_only=True if the "
                "job uses no bucketed table")


class TransactionError(Error):
    """The caller's code ended a pinned transaction, or went on after one had failed."""


class NoTenantError(Error):
    """A tenant model was used outside a pinned transaction."""
