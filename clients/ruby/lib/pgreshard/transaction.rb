# frozen_string_literal: true

require_relative "errors"

module Pgreshard
  # An open transaction on a pooled connection.
  class Transaction
    attr_reader :shard, :connection

    def initialize(shard, connection, &release)
      @shard = shard
      @connection = connection
      @release = release
    end

    # Commits if the block returns, calls `after_commit`, and always releases the connection.
    def run(after_commit = nil, &)
      result = reject_nonlocal_exit(&)
      commit
      after_commit&.call
      result
    ensure
      @release.call
    end

    def fetch_column(sql)
      connection.exec(sql).map_types!(PG::TypeMapAllStrings.new).column_values(0)
    end

    private

    # `return` means commit, but Timeout.timeout can leave a block in the same way, by `throw`.
    def reject_nonlocal_exit
      is_nonlocal = true
      yield(connection, shard).tap { is_nonlocal = false }
    rescue Exception # rubocop:disable Lint/RescueException
      is_nonlocal = false
      raise
    ensure
      if is_nonlocal && Thread.current.status != "aborting"
        raise TransactionError, "the transaction on shard #{shard.inspect} was rolled back, as " \
                                "`return`, `break` or `throw` left its block: use `next`"
      end
    end

    # COMMIT would report no error in either state.
    def commit
      if [PG::PQTRANS_IDLE, PG::PQTRANS_INERROR].include?(connection.transaction_status)
        raise TransactionError, "the transaction on shard #{shard.inspect} failed or ended " \
                                "inside its block: rescue errors outside a savepoint"
      end

      connection.exec("COMMIT")
    end
  end
end
