# frozen_string_literal: true

require "pg"

module Pgreshard
  # A PG::Connection that a forked child cannot close on its parent's behalf.
  class Connection < PG::Connection
    # libpq otherwise waits for many minutes on a host that has vanished.
    DEFAULT_SETTINGS = { connect_timeout: 5, keepalives_idle: 10, keepalives_interval: 5,
                         keepalives_count: 3, tcp_user_timeout: 25_000 }.freeze

    # `settings` is a URL, a connection string, or a Hash of libpq's parameters.
    def self.parse_settings(settings)
      return DEFAULT_SETTINGS.merge(settings.transform_keys(&:to_sym)) if settings.is_a?(Hash)

      parse_settings(conninfo_parse(settings).to_h { _1.values_at(:keyword, :val) }.compact)
    end

    # Like #exec, but raises PG::ConnectionBad if the server is silent for `timeout` seconds.
    def exec_with_timeout(sql, timeout)
      send_query(sql)
      last_result = nil
      loop do
        raise PG::ConnectionBad, "no response in #{timeout.round(3)} s" unless block(timeout)

        result = get_result
        return last_result.tap(&:check) unless result

        last_result = result
      end
    end

    # A savepoint, if a transaction is open. The inherited method would commit, and end the pin.
    def transaction
      return super if transaction_status == PG::PQTRANS_IDLE

      exec("SAVEPOINT pgreshard")
      begin
        yield(self).tap { exec("RELEASE pgreshard") }
      rescue StandardError
        exec("ROLLBACK TO pgreshard; RELEASE pgreshard")
        raise
      end
    end

    # libpq sends Terminate when a connection is freed, which also happens at the child's exit.
    module ForkHook
      def _fork
        super.tap do |process_id|
          ObjectSpace.each_object(Connection, &:detach_socket) if process_id.zero?
        end
      end

      Process.singleton_class.prepend(self)
    end

    def detach_socket
      socket_io.reopen(IO::NULL)
    rescue PG::Error, IOError
      nil # it has no socket
    end
  end
end
