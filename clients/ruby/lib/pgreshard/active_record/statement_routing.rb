# frozen_string_literal: true

module Pgreshard
  module ActiveRecord
    # The part of Session that chooses the connection for each statement.
    module StatementRouting
      # Yields the connection that runs `sql`, which the application has given to `connection`.
      def route_statement(connection, sql, &block)
        statement = Statement.new(sql)
        return run_on_home(statement, connection, &block) if needs_home?(statement)
        return run_in_transaction(statement, &block) if allows_tenant_tables?

        table = find_tenant_table(statement, connection)
        return yield @transaction&.connection || connection unless table
        return pin_target { run_in_transaction(statement, &block) } if needs_pin?

        raise NoTenantError, "#{table} is a tenant table, and no tenant is pinned: use " \
                             "pin_tenant, or list it in reference_tables or home_tables"
      end

      private

      def allows_tenant_tables? = @transaction && @transaction.kind != :reference

      def any_reference?(tables) = tables.any? { @cluster.reference_table?(_1) }

      def needs_home?(statement)
        # A read-only transaction rejects the write, on whichever shard it runs.
        return false if statement.written_tables.any? && @transaction&.pin&.read_only?

        any_reference?(statement.written_tables) ||
          statement.tables.any? { @cluster.home_table?(_1) }
      end

      def find_tenant_table(statement, connection)
        statement.tables.find { @cluster.tenant_table?(_1, connection) }
      end

      # A deletion is not awaited: on the shard, it can itself wait for this transaction's locks.
      def run_on_home(statement, connection)
        if (table = find_tenant_table(statement, connection))
          raise TransactionError, "the statement must run on home, which may not have the rows " \
                                  "of tenant table #{table}: select their keys first"
        end

        result = yield @cluster.get_pool(home).connection
        @pending_references.record_write if any_reference?(statement.changed_tables)
        result
      end

      def run_in_transaction(statement)
        reject_reference_lock(statement.tables.first) if statement.locks_rows?
        @pending_references.wait_on(@transaction.shard, @transaction.connection)
        yield @transaction.connection
      end

      # A lock on a copy would exclude no writer, and would block the stream that updates it.
      def reject_reference_lock(table)
        return unless @cluster.reference_table?(table) && @transaction.shard != home

        raise TransactionError, "rows of reference table #{table} can be locked only on home: " \
                                "use reference_transaction"
      end
    end
  end
end
