# frozen_string_literal: true

# Runs ActiveRecord's migrations on DATABASE_URL, up to the version given.
require "active_record"

ActiveRecord::Base.establish_connection
ActiveRecord::MigrationContext.new(File.join(__dir__, "db/migrate"), ActiveRecord::SchemaMigration)
                              .migrate(ARGV.first&.to_i)
