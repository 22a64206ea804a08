# frozen_string_literal: true

require_relative "pending_references"
require_relative "statement_routing"

module Pgreshard
  module ActiveRecord
    # The tenant and the open transactions of one thread.
    class Session
      include StatementRouting

      # `kind` is :pinned, :unpinned or :reference. Only the last can have an `enclosing` one.
      OpenTransaction = Struct.new(:kind, :shard, :connection, :pin, :enclosing)

      attr_reader :pending_references

      def initialize(cluster)
        @cluster = cluster
        @pending_references = PendingReferences.new(cluster)
        @target = nil
        @transaction = nil
      end

      def get_shard_key(model)
        @cluster.get_shard_key(@transaction.shard) if @transaction && @cluster.follows_pin?(model)
      end

      def member?(pool) = @cluster.member?(pool)

      def transaction_on?(connection) = connection.equal?(@transaction&.connection)

      # True in with_tenant, and in the after_commit callbacks of a pinned transaction.
      def needs_pin? = !@target.nil? && !@transaction

      def pin_target(isolation = nil, &) = run_pinned(Pin.new(@target, isolation:), &)

      def with_target(target)
        previous = @target
        require_no_transaction unless @transaction&.pin&.target == target
        @target = target
        yield
      ensure
        @target = previous
      end

      def run_pinned(pin, &block)
        with_target(pin.target) do
          @transaction ? open_savepoint(pin.isolation, &block) : run(begin_pinned(pin), &block)
        end
      end

      def reject_split_tenant
        adapter = @transaction.connection
        adapter.execute(Pin.format_split_check(adapter.quote(@target.tenant)))
      rescue ::ActiveRecord::StatementInvalid => e
        raise e.cause.is_a?(PG::InvalidParameterValue) ? SplitTenantError.new(@target.tenant) : e
      end

      def run_unpinned(shard, &)
        require_no_transaction
        run(@cluster.router.begin_unpinned(shard) { begin_on(shard, :unpinned) { "BEGIN" } }, &)
      end

      def run_reference_transaction(&)
        home_pool = @cluster.get_pool(home)
        return home_pool.connection.transaction(requires_new: true, &) if home_transaction_open?

        timeout = @cluster.settings.reference_timeout
        sql = @transaction ? ReferenceWait.format_nested_begin(timeout) : "BEGIN"
        run(@cluster.router.begin_unpinned(home) { begin_on(home, :reference) { sql } }, &)
      end

      # Called at COMMIT and ROLLBACK, and so between the before_commit and after_commit callbacks.
      # Returns whether the transaction was this Session's.
      def end_transaction(connection)
        transaction_on?(connection).tap { @transaction = @transaction.enclosing if _1 }
      end

      private

      def home = @cluster.settings.home

      def home_transaction_open? = @cluster.home_transaction_open?

      # A pin must be the first lock of its transaction, and no transaction spans shards.
      def require_no_transaction
        return unless @transaction || home_transaction_open?

        raise TransactionError, "cannot change the tenant or the shard inside a transaction on " \
                                "shard #{(@transaction&.shard || home).inspect}: end it first"
      end

      def open_savepoint(isolation, &)
        isolation = nil if isolation == @transaction.pin.isolation
        @transaction.connection.transaction(requires_new: true, isolation:, &)
      end

      def begin_pinned(pin)
        @cluster.router.begin_pinned(pin) do |shard, timeout|
          begin_on(shard, :pinned, pin) { |adapter| pin.format_sql(timeout) { adapter.quote(_1) } }
        end
      end

      def begin_on(shard, kind, pin = nil)
        connection = @cluster.get_pool(shard).connection
        connection.pgreshard_begin(yield(connection)) do
          @pending_references.wait_on(shard, connection)
        end
        OpenTransaction.new(kind, shard, connection, pin, @transaction)
      end

      def run(transaction, &)
        @transaction = transaction
        transaction.connection.pgreshard_continue_transaction(&)
      ensure
        @transaction = transaction.enclosing
      end
    end
  end
end
