# frozen_string_literal: true

require_relative "test_helper"

# Each case starts the application in rails/ as a process of its own.
class RailsTest < Minitest::Test
  include FleetHelpers

  ROOT = File.expand_path("rails", __dir__)
  ENVIRONMENT = { "RAILS_ENV" => "production", "ROLE" => "app" }.freeze
  SEND_REQUESTS = <<~'RUBY'
    require "./config/environment"
    client = Rack::MockRequest.new(Rails.application)
    puts [1, 2].map { client.post("/memberships?account=#{_1}&email=rails#{_1}").body }
  RUBY

  def test_a_request_creates_a_user_and_a_membership
    output, errors, = delay_reference_stream do
      Open3.capture3(ENVIRONMENT, "ruby", "-e", SEND_REQUESTS, chdir: ROOT)
    end
    assert_equal %w[1 1], output.split, errors.inspect
    TENANTS.each do |shard, account_id|
      assert_equal [account_id.to_s], fetch_column(shard, <<~SQL)
        SELECT account_id FROM memberships JOIN users ON users.id = user_id WHERE email ~ '^rails'
      SQL
    end
  end

  # database.yml has `url` and `options`, which Rails prefers to DATABASE_URL and PGOPTIONS.
  def test_db_migrate_reaches_every_shard
    environment = ENVIRONMENT.merge("ROLE" => "reshard")
    run_pgreshard("migrate", "--", "rake", "-C", ROOT, "db:migrate", environment:)
    TENANTS.each_key do |shard|
      assert_equal ["20270101000000"], fetch_column(shard, "SELECT version FROM schema_migrations")
      assert_empty fetch_column(shard, "SELECT id FROM memberships WHERE role <> 'member'")
    end
  end
end
