# frozen_string_literal: true

require_relative "process_local"
require_relative "router"
require_relative "shard_pool"

module Pgreshard
  # Pinned transactions on the pg gem. Make one for the application: it is thread-safe, and a forked
  # child opens its own connections.
  #
  # Each block gets a PG::Connection and the shard's name, and runs once. Its transaction commits
  # when it returns, and rolls back when it raises.
  class Fleet
    # A reference transaction runs inside a tenant's. With one pool for both, they could deadlock.
    ProcessState = Struct.new(:router, :pools, :reference_pools)

    # `directory` and each value of `shards` is a URL, a connection string, or a Hash for libpq.
    # `options` are `directory` and the other keywords of Settings.
    def initialize(shards:, pool_size: 10, **options)
      unless pool_size.is_a?(Integer) && pool_size.positive?
        raise ArgumentError, "pool_size must be a positive Integer, not #{pool_size.inspect}"
      end

      @settings = Settings.new(shards: shards.keys, **options)
      shard_settings = shards.to_h { |name, value| [name.to_s, Connection.parse_settings(value)] }
      @enclosing_key = :"pgreshard_fleet_#{object_id}"
      @state = ProcessLocal.new { create_state(shard_settings, pool_size) }
      @state.fetch
    end

    # The default would print the passwords.
    def inspect = "#<#{self.class} shards=#{@settings.shards}>"

    # The cached route, which can be stale. It sends no query.
    def get_route(tenant, key: nil) = state.router.cache.get_route(Target.build(tenant, key))

    # Runs the block on the shard of `tenant`, which cannot cut over until the transaction ends.
    def transaction(tenant, key: nil, isolation: nil, read_only: false, &block)
      run_pinned(Pin.new(Target.build(tenant, key), isolation:, read_only:), &block)
    end

    # A read-only transaction that follows a flip, and so can lag behind the tenant's writes.
    def read(tenant, key: nil, isolation: nil, &block)
      run_pinned(Pin.new(Target.build(tenant, key), access: :read, isolation:), &block)
    end

    # Commits the block on home, independently of any enclosing transaction. It then waits until the
    # rows have reached the shard of `tenant`, or that of the enclosing transaction.
    def reference_transaction(tenant = nil, key: nil, &block)
      target = tenant.nil? ? nil : Target.build(tenant, key)
      sql = enclosing ? ReferenceWait.format_nested_begin(@settings.reference_timeout) : "BEGIN"
      home = begin_unpinned(state.router.cache.home, state.reference_pools, sql)
      wait = nil
      result = home.run(-> { wait = create_reference_wait(home) }, &block)
      wait_for_reference(wait, target)
      result
    end

    # Runs the block on each shard in turn, with no pin, and returns its results by shard. A shard
    # can hold old or partial copies, so filter on `pgreshard.owns(tenant_id::text)`.
    def for_each_shard(&block)
      state.router.list_shards.to_h { |shard| [shard, begin_unpinned(shard).run(&block)] }
    end

    # Runs `query`, which selects tenants, on every shard. It then yields a connection and the
    # tenant in one pinned transaction for each distinct tenant, also for one that moves meanwhile.
    # A split tenant raises SplitTenantError, unless `base_only` accepts a pin of its base alone.
    def for_each_tenant(query, base_only: false)
      tenants = state.router.list_tenants do |shard|
        listing = begin_unpinned(shard)
        listing.run { listing.fetch_column(query) }
      end
      tenants.to_h do |tenant|
        result = transaction(tenant) do |connection|
          reject_split_tenant(connection, tenant) unless base_only
          yield connection, tenant
        end
        [tenant, result]
      end
    end

    # Closes the connections of this process.
    def close
      @closed = true
      return unless (current = @state.peek)

      current.router.close
      [*current.pools.values, *current.reference_pools.values].each(&:close)
    end

    private

    def state = @closed ? raise(Error, "the Fleet is closed") : @state.fetch

    # The Target and the Transaction of this fiber's innermost pinned block, if any.
    def enclosing = Thread.current[@enclosing_key]

    def create_state(shard_settings, pool_size)
      pools, reference_pools = Array.new(2) do
        shard_settings.to_h { |shard, settings| [shard, ShardPool.new(shard, settings, pool_size)] }
      end
      router = Router.new(@settings, ConnectionPool::TimeoutError) { pools.fetch(_1).warm_up }
      ProcessState.new(router, pools, reference_pools)
    end

    def begin_pinned(pin)
      current = state
      current.router.begin_pinned(pin) do |shard, timeout|
        current.pools.fetch(shard).begin_transaction(timeout) do |connection|
          pin.format_sql(timeout) { connection.escape_literal(_1) }
        end
      end
    end

    def begin_unpinned(shard, pools = state.pools, sql = "BEGIN")
      state.router.begin_unpinned(shard) do |_, timeout|
        pools.fetch(shard).begin_transaction(timeout) { sql }
      end
    end

    def run_pinned(pin, &)
      previous = enclosing
      pinned = begin_pinned(pin)
      Thread.current[@enclosing_key] = [pin.target, pinned]
      pinned.run(&)
    ensure
      Thread.current[@enclosing_key] = previous
    end

    def reject_split_tenant(connection, tenant)
      connection.exec(Pin.format_split_check(connection.escape_literal(tenant)))
    rescue PG::InvalidParameterValue
      raise SplitTenantError, tenant
    end

    def create_reference_wait(home)
      ReferenceWait.new(@settings.reference_timeout) { home.fetch_column(_1).first }
    end

    def wait_for_reference(wait, target)
      enclosing_target, pinned = enclosing
      if pinned && [nil, enclosing_target].include?(target)
        wait.wait_on(pinned.shard) { pinned.fetch_column(_1).first }
      elsif target
        run_pinned(Pin.new(target, isolation: :read_committed)) { wait_for_reference(wait, nil) }
      end
    end
  end
end
