# frozen_string_literal: true

require_relative "connection"
require_relative "errors"

module Pgreshard
  # The validated options that a Fleet and the ActiveRecord adapter share. Timeouts are in seconds.
  class Settings
    MAX_TIMEOUT = 2_000_000

    attr_reader :directory, :shards, :home, :timeout, :reference_timeout

    def initialize(directory:, shards:, home: nil, timeout: 10, reference_timeout: 5)
      raise ArgumentError, "shards must have at least one entry" if shards.empty?

      @directory = Connection.parse_settings(directory)
      @shards = shards.map(&:to_s)
      @home = check_shard((home || shards.first).to_s)
      @timeout = check_timeout(:timeout, timeout)
      @reference_timeout = check_timeout(:reference_timeout, reference_timeout)
    end

    def check_shard(shard)
      @shards.include?(shard) ? shard : raise(UnknownShardError, shard)
    end

    private

    def check_timeout(option, seconds)
      return seconds.to_f if seconds.is_a?(Numeric) && seconds.positive? && seconds <= MAX_TIMEOUT

      raise ArgumentError,
            "#{option} must be above 0 and at most #{MAX_TIMEOUT} seconds, not #{seconds.inspect}"
    end
  end
end
