# frozen_string_literal: true

require_relative "pgreshard/fleet"

# Runs each transaction on its tenant's shard, and follows the tenant when pgreshard moves it.
module Pgreshard
  autoload :ActiveRecord, File.expand_path("pgreshard/active_record", __dir__)
  autoload :Middleware, File.expand_path("pgreshard/middleware", __dir__)
end
