# frozen_string_literal: true

module Pgreshard
  module ActiveRecord
    # Points the primary database at the shard for which `pgreshard migrate` started this process.
    module MigrationTarget
      ADDRESS_VARIABLES = { host: "PGHOST", port: "PGPORT", database: "PGDATABASE" }.freeze

      # `db:migrate` connects again from ActiveRecord::Base.configurations, so those change too.
      def self.connect(overrides)
        base = ::ActiveRecord::Base
        primary = base.connection_db_config
        target = merge_config(primary, overrides)
        base.configurations = base.configurations.configurations.map do |config|
          [config.env_name, config.name] == [primary.env_name, primary.name] ? target : config
        end
        base.establish_connection(target)
      end

      def self.merge_config(primary, overrides)
        address = ADDRESS_VARIABLES.transform_values { ENV.fetch(_1, nil) }.compact
        settings = primary.configuration_hash.merge(overrides).except(:hostaddr).merge(address)
        # libpq would ignore PGOPTIONS, which lets a data migration write to old copies.
        settings[:options] &&= "#{settings[:options]} #{ENV.fetch('PGOPTIONS', '')}"
        ::ActiveRecord::DatabaseConfigurations::HashConfig.new(primary.env_name, primary.name,
                                                               settings)
      end
      private_class_method :merge_config
    end
  end
end
