"""The Django adapter: a middleware, a database router, and pins for code outside requests."""

from .middleware import TenantMiddleware
from .router import Router, read_from_home
from .transactions import for_each_shard, for_each_tenant, pin_reads, pin_tenant

__all__ = ["Router", "TenantMiddleware", "for_each_shard", "for_each_tenant", "pin_reads",
           "pin_tenant", "read_from_home"]
