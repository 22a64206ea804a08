# frozen_string_literal: true

require "connection_pool"

require_relative "connection"
require_relative "transaction"

module Pgreshard
  # The connections to one shard.
  class ShardPool
    # The time for the server to report its own timeout, before the connection counts as dead.
    RESPONSE_MARGIN = 2

    # Holds nil until it is used, so that no thread connects while it holds the pool's mutex.
    Slot = Struct.new(:connection)

    def initialize(shard, settings, size)
      @shard = shard
      @settings = settings
      # ConnectionPool itself would give a nested transaction the connection of the enclosing one.
      @slots = ConnectionPool::TimedStack.new(size) { Slot.new }
    end

    # Runs the SQL that the block returns for a connection. The caller releases the Transaction.
    def begin_transaction(timeout)
      slot = @slots.pop(timeout)
      connection = (slot.connection ||= Connection.new(@settings))
      connection.exec_with_timeout(yield(connection), timeout + RESPONSE_MARGIN)
      transaction = Transaction.new(@shard, connection) { release(slot) }
    ensure
      release(slot) if slot && !transaction
    end

    # Makes sure that the next transaction finds a live connection, unless all are in use.
    def warm_up
      slot = @slots.pop(0)
      (slot.connection ||= Connection.new(@settings)).consume_input
    ensure
      release(slot) if slot
    end

    # A connection that is in use is closed when it is released.
    def close = @slots.shutdown { |slot| discard_connection(slot) }

    private

    def release(slot)
      discard_connection(slot) unless slot.connection && roll_back(slot.connection)
    ensure
      @slots.push(slot)
    end

    # Returns whether `connection` can be reused.
    def roll_back(connection)
      if [PG::PQTRANS_INTRANS, PG::PQTRANS_INERROR].include?(connection.transaction_status)
        connection.exec_with_timeout("ROLLBACK", RESPONSE_MARGIN)
      end
      connection.transaction_status == PG::PQTRANS_IDLE
    rescue PG::Error
      false
    end

    def discard_connection(slot)
      slot.connection.close unless slot.connection.nil? || slot.connection.finished?
      slot.connection = nil
    end
  end
end
