# frozen_string_literal: true

require "rails"
require "active_record/railtie"
require "action_controller/railtie"
require "pgreshard"

URLS = JSON.parse(ENV.fetch("TEST_FLEET")).fetch("urls")

# The set-up of docs/clients.md, in the smallest Rails application.
class TestApplication < Rails::Application
  config.load_defaults 6.1
  config.root = File.dirname(__dir__)
  config.eager_load = false
  config.hosts.clear
  config.logger = Logger.new($stderr)
  config.log_level = :error
  config.secret_key_base = "test"
  config.active_record.dump_schema_after_migration = false

  config.middleware.use(Pgreshard::Middleware) { |request| request.params["account"] }
  config.after_initialize do
    Pgreshard::ActiveRecord.configure(
      directory: URLS["directory"], home: "main", shards: { s1: { database: "s1" } },
      reference_tables: %w[users], timeout: 120, reference_timeout: 120
    )
  end

  routes.append { post "/memberships" => "memberships#create" }
end
