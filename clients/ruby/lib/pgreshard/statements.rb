# frozen_string_literal: true

# The SQL of the client protocol. No statement leaves session state.
module Pgreshard
  # A tenant and, if it may be split, the key that selects its bucket.
  Target = Struct.new(:tenant, :key) do
    def self.build(tenant, key)
      new(format_identifier(tenant), key.nil? ? nil : format_identifier(key))
    end

    def self.format_distinct(values) = values.compact.map { format_identifier(_1) }.uniq

    # Rejects other classes: `nil.to_s` or `record.to_s` would be an unknown tenant, on home.
    def self.format_identifier(value)
      return value.to_s if value.is_a?(Integer)
      return -value if value.is_a?(String) && value.valid_encoding? && !value.include?("\0")

      raise ArgumentError, "a tenant or key must be an Integer or a valid String without NUL, " \
                           "not #{value.is_a?(String) ? value.inspect : value.class}"
    end
  end

  # How a pinned transaction begins. `access` is :write, or :read to follow a flip.
  class Pin
    ISOLATION_CLAUSES = {
      nil => "",
      read_committed: " ISOLATION LEVEL READ COMMITTED",
      repeatable_read: " ISOLATION LEVEL REPEATABLE READ",
      serializable: " ISOLATION LEVEL SERIALIZABLE"
    }.freeze

    attr_reader :target, :access, :isolation

    def initialize(target, access: :write, isolation: nil, read_only: false)
      unless ISOLATION_CLAUSES.key?(isolation)
        raise ArgumentError,
              "isolation must be one of #{ISOLATION_CLAUSES.keys}, not #{isolation.inspect}"
      end

      @target = target
      @access = access
      @isolation = isolation
      @read_only = read_only || access == :read
    end

    # Raises PG::InvalidParameterValue for a split tenant. While it is pinned, no split can begin.
    def self.format_split_check(tenant_literal) = "SELECT pgreshard.owns(#{tenant_literal})"

    def read_only? = @read_only

    # One simple query, which takes one round trip but has no parameters. The block quotes a string.
    def format_sql(timeout)
      function = access == :read ? "pin_reads" : "pin_tenant"
      "BEGIN#{ISOLATION_CLAUSES[isolation]}#{' READ ONLY' if read_only?}; " \
        "SET LOCAL pgreshard.pin_timeout = '#{(timeout * 1000).ceil} ms'; " \
        "SELECT pgreshard.#{function}(#{yield target.tenant}, " \
        "#{target.key ? yield(target.key) : 'NULL'})"
    end
  end

  # Waits for reference rows. Each block runs a query, and returns its only value, which is text.
  class ReferenceWait
    # With synchronous_commit = off, a commit can be ahead of pg_current_wal_lsn().
    SELECT_COMMIT_LSN = "SELECT CASE current_setting('synchronous_commit') WHEN 'off' " \
                        "THEN pg_current_wal_insert_lsn() ELSE pg_current_wal_lsn() END::text"

    # The block runs on home, after the commit.
    def initialize(timeout)
      @timeout = timeout
      @lsn = yield SELECT_COMMIT_LSN
    end

    # The block runs on `shard`.
    def wait_on(shard)
      sql = "SELECT pgreshard.wait_for_reference('#{@lsn}', '#{(@timeout * 1000).ceil} ms')::text"
      raise ReferenceTimeoutError.new(shard, @timeout) unless yield(sql) == "true"
    end

    # For home: the server cannot detect that the enclosing transaction holds a lock.
    def self.format_nested_begin(timeout)
      "BEGIN; SET LOCAL lock_timeout = #{(timeout * 1000).ceil}"
    end
  end
end
