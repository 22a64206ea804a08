# frozen_string_literal: true

require_relative "directory_listener"
require_relative "settings"
require_relative "statements"

module Pgreshard
  # The route cache of one process, and the loop that follows redirects. It knows no pool.
  #
  # The block of a `begin_` method gets a shard and a timeout. It begins a transaction there, or
  # raises and leaves none open. Retries are safe, because nothing else has run.
  class Router
    # After this many seconds on one shard, the route is looked up again.
    MAX_ATTEMPT_TIMEOUT = 1.0
    MIN_RETRY_DELAY = 0.001
    MAX_RETRY_DELAY = 0.1
    WARM_UP_INTERVAL = 1
    # A cutover, a snapshot from before it, a failed connection, a full or restarting server.
    TRANSIENT_SQLSTATE = /\A(RS002|40001|08...|53300|57P0[1235])\z/

    attr_reader :cache

    # `pool_error` is raised when a pool has no connection. The block opens one to a shard that has
    # none, so that a redirect does not wait for it.
    def initialize(settings, pool_error, &warm_up)
      @settings = settings
      @pool_error = pool_error
      @cache = RouteCache.new(settings.home)
      @listener = DirectoryListener.new(settings.directory, @cache)
      @warm_up_thread = Thread.new { keep_pools_warm(&warm_up) }
      @warm_up_thread.name = "pgreshard-warm-up"
    end

    def close
      @listener.close
      @warm_up_thread.kill.join
    end

    def begin_pinned(pin, &attempt)
      retry_until_timeout("tenant #{pin.target.tenant.inspect}") do |timeout, is_retry|
        # The destination of a flip may be down, and the owner can always serve the read.
        follow_redirects(pin.target, is_retry ? :write : pin.access, timeout, &attempt)
      end
    end

    def begin_unpinned(shard)
      @settings.check_shard(shard)
      retry_until_timeout("shard #{shard.inspect}") { |timeout| yield shard, timeout }
    end

    # Raises rather than let a job skip the tenants of a shard that is not configured.
    def list_shards
      @cache.list_shards.each { |shard| @settings.check_shard(shard) }
      @settings.shards
    end

    # Each tenant that the block finds on any shard, once. A tenant could leave a shard that is read
    # late for one that was read early; the second pass, in reverse order, finds it there.
    def list_tenants(&)
      shards = list_shards
      Target.format_distinct((shards + shards.reverse.drop(1)).flat_map(&))
    end

    private

    def keep_pools_warm
      loop do
        @settings.shards.each do |shard|
          yield shard
        rescue StandardError
          next # a transaction that needs the shard reports the error
        end
        sleep WARM_UP_INTERVAL
      end
    end

    def follow_redirects(target, access, timeout)
      shard = @cache.get_route(target)[access]
      refusing_shards = []
      begin
        yield @settings.check_shard(shard), timeout
      rescue StandardError => e
        raise unless get_error_field(e, PG::PG_DIAG_SQLSTATE) == "RS001"

        owner = learn_redirect(target, shard, e)
        shard = ([owner, @cache.get_route(target)[access]] - (refusing_shards << shard)).first
        shard ? retry : raise
      end
    end

    def learn_redirect(target, refusing_shard, error)
      detail = JSON.parse(get_error_field(error, PG::PG_DIAG_MESSAGE_DETAIL), freeze: true)
      name, owner, epoch = detail.values_at("tenant", "shard", "epoch")
      route = Route.new(owner, owner, epoch || 0).freeze
      @cache.apply_redirect(target, refusing_shard, name, route)
      owner
    end

    def retry_until_timeout(subject)
      deadline = read_clock + @settings.timeout
      (0..).each do |retry_count|
        timeout = (deadline - read_clock).clamp(MIN_RETRY_DELAY, MAX_ATTEMPT_TIMEOUT)
        return yield timeout, retry_count.positive?
      rescue StandardError => e
        raise unless transient?(e)
        raise PinTimeoutError, describe_timeout(subject, e) if read_clock >= deadline

        sleep [MIN_RETRY_DELAY * (2.0**retry_count), MAX_RETRY_DELAY].min * rand(0.5..1.0)
      end
    end

    def describe_timeout(subject, error)
      "no transaction began for #{subject} in #{@settings.timeout} s (#{error.message.strip}): " \
        "check `pgreshard status`, the shard and the pool size, and try again"
    end

    # RS001 gets here when shards redirect to each other. A lost connection has no SQLSTATE.
    def transient?(error)
      return true if error.is_a?(@pool_error)
      return false unless find_pg_error(error)

      sqlstate = get_error_field(error, PG::PG_DIAG_SQLSTATE)
      sqlstate.nil? || sqlstate == "RS001" || TRANSIENT_SQLSTATE.match?(sqlstate)
    end

    # ActiveRecord makes a PG::Error the cause of its own error.
    def find_pg_error(error)
      [error, error.cause].find { _1.is_a?(PG::Error) } unless error.is_a?(Error)
    end

    def get_error_field(error, field) = find_pg_error(error)&.result&.error_field(field)

    def read_clock = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  end
end
