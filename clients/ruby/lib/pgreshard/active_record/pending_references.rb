# frozen_string_literal: true

module Pgreshard
  module ActiveRecord
    # The shards that may not have one thread's last write of a reference table yet.
    class PendingReferences
      def initialize(cluster)
        @cluster = cluster
        clear
      end

      def clear
        @shards = []
        @wait = nil
      end

      def record_write
        @shards = @cluster.settings.shards - [@cluster.settings.home]
        @wait = nil
      end

      # Does nothing until the write has committed. A retry after 40001 waits for the same LSN.
      def wait_on(shard, connection)
        return if !@shards.include?(shard) || @cluster.home_transaction_open?

        @wait ||= ReferenceWait.new(@cluster.settings.reference_timeout) do |sql|
          @cluster.get_pool(@cluster.settings.home).with_connection { fetch_value(_1, sql) }
        end
        @wait.wait_on(shard) { fetch_value(connection, _1) }
        @shards.delete(shard)
      rescue ReferenceTimeoutError
        clear # reported once, so that a thread of a job queue does not fail every later job
        raise
      end

      private

      def fetch_value(connection, sql)
        connection.pgreshard_skip_routing { connection.query_value(sql, "pgreshard") }
      end
    end
  end
end
