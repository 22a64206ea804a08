"""Runs each transaction on its tenant's shard, and follows the tenant when pgreshard moves it."""

from .errors import (Error, NoTenantError, PinTimeoutError, ReferenceTimeoutError, SplitTenantError,
                     TransactionError, UnknownShardError)
from .fleet import Connection, Fleet
from .route_cache import Identifier, Route
from .statements import Isolation

__all__ = ["Connection", "Error", "Fleet", "Identifier", "Isolation", "NoTenantError",
           "PinTimeoutError", "ReferenceTimeoutError", "Route", "SplitTenantError",
           "TransactionError", "UnknownShardError"]
