# frozen_string_literal: true

require "active_record"
require "active_record/connection_adapters/postgresql_adapter"

require_relative "../pgreshard"
require_relative "active_record/adapter_hooks"
require_relative "active_record/cluster"
require_relative "active_record/migration_target"
require_relative "active_record/session"

module Pgreshard
  # Pinned transactions on ActiveRecord's own connections. Home is the primary database of
  # ActiveRecord::Base, and each other shard is an ActiveRecord shard of the same name.
  module ActiveRecord
    class << self
      # Call once, after ActiveRecord::Base has its connection settings. `shards` maps each shard
      # but home to a URL, or to a Hash of the settings in which it differs from home. `options` are
      # the other keywords of Cluster and of Settings.
      def configure(shards:, **options)
        overrides = shards.to_h { |name, settings| [name.to_s, parse_overrides(settings)] }
        migration_shard = ENV.fetch("PGRESHARD_SHARD", "")
        return use_migration_target(overrides[migration_shard]) unless migration_shard.empty?

        cluster = Cluster.new(overrides, **options)
        use_single_database
        @cluster = cluster
        ::ActiveRecord::ConnectionAdapters::PostgreSQLAdapter.prepend(AdapterHooks)
        ::ActiveRecord::Base.singleton_class.prepend(ShardSelection)
      end

      # Replaces `configure` for a database without pgreshard. A pin is then a plain transaction.
      def use_single_database
        @cluster&.close
        @cluster = nil
        @configured = true
      end

      # Runs the block once, in a transaction on the shard of `tenant`.
      def pin_tenant(tenant, key: nil, isolation: nil, read_only: false, &block)
        run_pinned(Pin.new(Target.build(tenant, key), isolation:, read_only:), &block)
      end

      # A read-only transaction that follows a flip, and so can lag behind the tenant's writes.
      def pin_reads(tenant, key: nil, isolation: nil, &block)
        run_pinned(Pin.new(Target.build(tenant, key), access: :read, isolation:), &block)
      end

      # For a long job. Each transaction in the block, and each statement outside one, pins `tenant`
      # by itself, so the tenant can cut over between them.
      def with_tenant(tenant, key: nil, &block)
        target = Target.build(tenant, key)
        routing? ? session.with_target(target, &block) : yield
      end

      # Makes several writes of reference or home tables atomic, in a transaction on home.
      def reference_transaction(&)
        routing? ? session.run_reference_transaction(&) : run_plain_transaction(&)
      end

      # Runs the block in a transaction on `shard` with no pin, so it can see old or partial copies.
      def with_shard(shard, &)
        routing? ? session.run_unpinned(shard.to_s, &) : run_plain_transaction(&)
      end

      # Calls `with_shard` for each shard in turn, and returns the block's results by shard.
      def for_each_shard
        shards = routing? ? @cluster.router.list_shards : ["default"]
        shards.to_h { |shard| [shard, with_shard(shard) { yield shard }] }
      end

      # Calls `list_tenants` on every shard. It then yields each distinct tenant once, pinned.
      # A split tenant raises SplitTenantError, unless `base_only` accepts a pin of its base alone.
      def for_each_tenant(list_tenants, base_only: false)
        tenants = if routing?
                    @cluster.router.list_tenants { with_shard(_1) { list_tenants.call.to_a } }
                  else
                    Target.format_distinct(list_tenants.call.to_a)
                  end
        tenants.to_h do |tenant|
          result = pin_tenant(tenant) do
            session&.reject_split_tenant unless base_only
            yield tenant
          end
          [tenant, result]
        end
      end

      # Internal: the Session of this thread, or nil if nothing is routed.
      def session = @cluster&.session

      private

      def routing?
        raise Error, "call #{self}.configure or .use_single_database first" unless @configured

        !@cluster.nil?
      end

      def run_pinned(pin, &)
        routing? ? session.run_pinned(pin, &) : run_plain_transaction(&)
      end

      def run_plain_transaction(&) = ::ActiveRecord::Base.transaction(requires_new: true, &)

      def parse_overrides(settings)
        return settings.symbolize_keys if settings.is_a?(Hash)

        ::ActiveRecord::DatabaseConfigurations::ConnectionUrlResolver.new(settings).to_hash
      end

      def use_migration_target(overrides)
        use_single_database
        MigrationTarget.connect(overrides || {})
      end
    end
  end
end
