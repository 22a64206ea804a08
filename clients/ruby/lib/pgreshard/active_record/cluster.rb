# frozen_string_literal: true

require "set"

require_relative "statement"

module Pgreshard
  module ActiveRecord
    # What all threads share: ActiveRecord's pool for each shard, the Router, and the table kinds.
    class Cluster
      CONNECTION_NAME = "ActiveRecord::Base"
      SYSTEM_TABLE = /\A(pg_catalog|information_schema|pgreshard)\./

      attr_reader :settings

      # Every table that neither list names is a tenant table.
      def initialize(overrides, home:, reference_tables: [], home_tables: [], **options)
        @settings = Settings.new(shards: [home.to_s] | overrides.keys, home:, **options)
        @reference_tables = normalize_names(reference_tables)
        @home_tables = normalize_names(home_tables) +
                       [base.schema_migrations_table_name, base.internal_metadata_table_name]
        @session_key = :"pgreshard_session_#{object_id}"
        establish_pools(overrides)
        @router = ProcessLocal.new do
          Router.new(settings, ::ActiveRecord::ConnectionNotEstablished) { warm_up(_1) }
        end
      end

      def inspect = "#<#{self.class} shards=#{settings.shards}>"

      def close = @router.peek&.close

      def router = @router.fetch

      # A thread variable, as ActiveRecord's connections have that scope.
      def session
        Thread.current.thread_variable_get(@session_key) ||
          Thread.current.thread_variable_set(@session_key, Session.new(self))
      end

      def get_shard_key(shard) = shard == settings.home ? base.default_shard : :"pgreshard_#{shard}"

      def get_pool(shard)
        base.default_connection_handler.retrieve_connection_pool(
          CONNECTION_NAME, role: base.writing_role, shard: get_shard_key(shard)
        )
      end

      # False for the pool of a model that has a database of its own. The last may be a replica.
      def member?(pool)
        [*settings.shards.map { get_pool(_1) },
         base.connection_handler.retrieve_connection_pool(CONNECTION_NAME)].include?(pool)
      end

      # A home table may not exist on other shards, where its model could not load its columns.
      def follows_pin?(model)
        model.connection_specification_name == CONNECTION_NAME &&
          model.current_role == base.writing_role &&
          (model == base || !home_table?(model.table_name&.delete_prefix("public.")))
      end

      def home_transaction_open? = get_pool(settings.home).active_connection?&.transaction_open?

      def reference_table?(table) = @reference_tables.include?(table)

      def home_table?(table) = @home_tables.include?(table)

      # A name in a statement can also be that of a column, a function or a subquery.
      def tenant_table?(table, connection)
        !reference_table?(table) && !home_table?(table) && !SYSTEM_TABLE.match?(table) &&
          connection.schema_cache.data_source_exists?(table)
      end

      private

      def base = ::ActiveRecord::Base

      def normalize_names(tables) = tables.to_set { _1.to_s.delete_prefix("public.") }

      def establish_pools(overrides)
        if overrides.key?(settings.home)
          raise ArgumentError, "shards must not have home (#{settings.home.inspect}), " \
                               "which is the primary database of ActiveRecord::Base"
        end

        defaults = Connection::DEFAULT_SETTINGS.merge(base.connection_db_config.configuration_hash)
        overrides.each do |shard, override|
          base.default_connection_handler.establish_connection(
            defaults.except(:hostaddr).merge(override), shard: get_shard_key(shard)
          )
        end
      end

      def warm_up(shard)
        pool = get_pool(shard)
        pool.with_connection(&:itself) unless pool.connected?
      end
    end
  end
end
