# frozen_string_literal: true

require "json"

require_relative "connection"
require_relative "route_cache"

module Pgreshard
  # Keeps a RouteCache current. It listens and then loads, and does both again after any failure.
  class DirectoryListener
    HEARTBEAT_INTERVAL = 5
    RESPONSE_TIMEOUT = 10
    MIN_RECONNECT_DELAY = 0.05
    MAX_RECONNECT_DELAY = 5

    # Each query returns one JSON value, which decodes far faster than a row for each tenant.
    # A tenant that has no route is on home.
    SELECT_HOME = "SELECT to_json(write_shard) FROM pgreshard.route(gen_random_uuid()::text)"
    SELECT_SPLITS = <<~SQL
      SELECT coalesce(json_agg(json_build_array(tenant, buckets, definition ->> 'key_type')), '[]')
      FROM pgreshard.splits
    SQL
    SELECT_ROUTES = <<~SQL
      SELECT coalesce(json_agg(json_build_array(read_shard, write_shard, names, epochs)), '[]')
      FROM (SELECT read_shard, write_shard, array_agg(tenant) AS names, array_agg(epoch) AS epochs
            FROM pgreshard.routes WHERE epoch > 0 OR read_shard <> write_shard GROUP BY 1, 2) groups
    SQL

    def initialize(settings, cache)
      @settings = settings
      @cache = cache
      @reconnect_delay = MIN_RECONNECT_DELAY
      @thread = Thread.new { loop { listen_until_failure } }
      @thread.name = "pgreshard-listener"
    end

    def close = @thread.kill.join

    private

    def listen_until_failure
      listen
    rescue StandardError => e
      warn "pgreshard: reconnecting to the directory: #{e.message}"
      sleep @reconnect_delay * rand(0.5..1.0)
      @reconnect_delay = [@reconnect_delay * 2, MAX_RECONNECT_DELAY].min
    end

    def listen
      connection = Connection.new(@settings)
      connection.exec_with_timeout("LISTEN pgreshard_routes", RESPONSE_TIMEOUT)
      load_directory(connection)
      @reconnect_delay = MIN_RECONNECT_DELAY
      loop do
        apply_notifications(connection)
        # Also the heartbeat, and the only way to learn that a split has ended.
        @cache.replace_splits(fetch_json(connection, SELECT_SPLITS))
      end
    ensure
      connection&.close
    end

    def load_directory(connection)
      @cache.home = fetch_json(connection, SELECT_HOME)
      @cache.replace_splits(fetch_json(connection, SELECT_SPLITS))
      @cache.load_routes(fetch_json(connection, SELECT_ROUTES))
    end

    # Returns at the heartbeat, or after a bucket's route, which is all that announces a new split.
    def apply_notifications(connection)
      timeout = HEARTBEAT_INTERVAL
      while (payload = receive_notification(connection, timeout))
        next unless parse_notification(payload) in
          { tenant: String => name, read: String => read, write: String => write,
            epoch: Integer => epoch }

        @cache.apply_route(name, Route.new(-read, -write, epoch).freeze)
        timeout = 0 if name.match?(/#\d+\z/)
      end
    end

    # Any role may notify on any channel.
    def parse_notification(payload)
      JSON.parse(payload, symbolize_names: true)
    rescue JSON::ParserError
      nil
    end

    def receive_notification(connection, timeout)
      connection.wait_for_notify(timeout) { |_channel, _process_id, payload| return payload }
    end

    def fetch_json(connection, sql)
      result = connection.exec_with_timeout(sql, RESPONSE_TIMEOUT)
      JSON.parse(result.getvalue(0, 0), freeze: true).tap { result.clear }
    end
  end
end
