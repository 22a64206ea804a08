# frozen_string_literal: true

Gem::Specification.new do |spec|
  spec.name = "pgreshard"
  spec.version = "0.3.0"
  spec.summary = "Runs each tenant's transactions on its PostgreSQL shard, also while it moves"
  spec.authors = ["The pgreshard project"]
  spec.files = Dir.glob(["lib/**/*.rb", "sig/*.rbs", "README.md"], base: __dir__)
  spec.required_ruby_version = ">= 3.1"
  spec.metadata["rubygems_mfa_required"] = "true"

  spec.add_dependency "connection_pool", "~> 2.2"
  spec.add_dependency "pg", "~> 1.4"
end
