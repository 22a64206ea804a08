# frozen_string_literal: true

module Pgreshard
  module ActiveRecord
    # Prepended to the singleton class of ActiveRecord::Base. Unlike `connected_to`, it leaves alone
    # the models that have a database of their own.
    module ShardSelection
      def current_shard
        ActiveRecord.session&.get_shard_key(self) || super
      end
    end

    # Prepended to PostgreSQLAdapter. It passes each statement and transaction to the Session.
    module AdapterHooks
      # ActiveRecord's names for its own statements.
      UNROUTED_NAMES = %w[SCHEMA TRANSACTION].freeze

      %i[execute query exec_query exec_insert exec_insert_all exec_update
         exec_delete].each do |method_name|
        define_method(method_name) do |sql, *arguments, **options|
          session = pgreshard_session
          if session.nil? || @pgreshard_unrouted || UNROUTED_NAMES.include?(arguments.first)
            super(sql, *arguments, **options)
          else
            session.route_statement(self, sql) do |chosen|
              chosen.pgreshard_skip_routing { chosen.send(method_name, sql, *arguments, **options) }
            end
          end
        end
      end

      def transaction(**options, &block)
        session = pgreshard_session
        return super if session.nil? || @pgreshard_begun
        return session.pin_target(options[:isolation], &block) if session.needs_pin?

        # The application's outermost block is a savepoint, so that it still rolls back by itself.
        is_outermost = session.transaction_on?(self) && open_transactions == 1
        super(**options, **(is_outermost ? { requires_new: true } : {}), &block)
      end

      def begin_db_transaction
        super unless @pgreshard_begun
      end

      def commit_db_transaction
        return super unless ActiveRecord.session&.end_transaction(self)
        return unless super.cmd_status == "ROLLBACK"

        raise TransactionError, "the transaction was rolled back, as a statement had failed: " \
                                "rescue errors outside a `transaction` block"
      end

      def exec_rollback_db_transaction
        ActiveRecord.session&.end_transaction(self)
        super
      end

      def pgreshard_skip_routing
        previous = @pgreshard_unrouted
        @pgreshard_unrouted = true
        yield
      ensure
        @pgreshard_unrouted = previous
      end

      # Sends `sql`, which has a BEGIN, and yields. After an error, no transaction is open.
      # ActiveRecord does not know of this one yet: it would disconnect after a 40001.
      def pgreshard_begin(sql)
        execute(sql, "TRANSACTION")
        yield
        is_open = true
      ensure
        pgreshard_roll_back unless is_open
      end

      # Runs the block as an ActiveRecord transaction, whose BEGIN pgreshard_begin has sent.
      def pgreshard_continue_transaction
        @pgreshard_begun = true
        transaction do
          materialize_transactions
          @pgreshard_begun = false
          yield
        end
      ensure
        @pgreshard_begun = false
      end

      private

      # Returns nil if this connection is not routed.
      def pgreshard_session
        return unless (session = ActiveRecord.session)

        unless @pgreshard_checked_pool.equal?(pool) # a new connection has no pool yet
          @pgreshard_checked_pool = pool
          @pgreshard_member = session.member?(pool)
        end
        session if @pgreshard_member
      end

      def pgreshard_roll_back
        execute("ROLLBACK", "TRANSACTION")
      rescue ::ActiveRecord::ActiveRecordError
        throw_away!
      end
    end
  end
end
