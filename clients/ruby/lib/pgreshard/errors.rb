# frozen_string_literal: true

module Pgreshard
  # The base of this library's errors. Those of the caller's statements pass through unchanged.
  class Error < StandardError; end

  # No transaction began within `timeout`. The caller's block has not run.
  class PinTimeoutError < Error; end

  # A route or a redirect names a shard that is missing from `shards`.
  class UnknownShardError < Error
    def initialize(shard)
      super("shard #{shard.inspect} is not configured: add it to `shards`")
    end
  end

  # Reference rows are committed on home, but have not reached the tenant's shard.
  class ReferenceTimeoutError < Error
    def initialize(shard, timeout)
      super("reference rows are committed on home, but did not reach shard #{shard.inspect} in " \
            "#{timeout} s: run `pgreshard worker`, and check `pgreshard status`")
    end
  end

  # `for_each_tenant` has reached a split tenant, whose buckets its pin does not cover.
  class SplitTenantError < Error
    def initialize(tenant)
      super("tenant #{tenant.inspect} is split, and a pin with no key does not cover its " \
            "buckets: omit it from the list and pin it by key, or pass `base_only: true` if " \
            "the job uses no bucketed table")
    end
  end

  # The caller's code used a transaction in a way that would lose its pin or its writes.
  class TransactionError < Error; end

  # A statement names a tenant table, and no tenant is pinned.
  class NoTenantError < Error; end
end
