# frozen_string_literal: true

require "rack/mock"

require_relative "models"

class MiddlewareTest < AdapterTestCase
  def test_a_request_creates_a_user_and_a_membership
    TENANTS.each do |shard, account_id|
      response = delay_reference_stream do
        send_request("POST", account_id) do
          Membership.create!(account_id:, user: User.create!(email: "request #{shard}"))
          201
        end
      end
      assert_equal 201, response.status
      assert_equal [account_id.to_s], fetch_column(shard, <<~SQL)
        SELECT account_id FROM memberships JOIN users ON users.id = user_id
        WHERE email = 'request #{shard}'
      SQL
    end
  end

  def test_an_exception_or_a_server_error_rolls_back
    [200, 422, 503].each do |status|
      response = send_request("POST", 2) { status.tap { create_note("status #{status}") } }
      assert_equal status, response.status
    end
    assert_raises(KeyError) do
      send_request("POST", 2) do
        create_note("status none") && raise(KeyError)
      end
    end
    assert_equal ["status 200", "status 422"], find_notes("s1", "^status")
  end

  def test_a_read_only_method_cannot_write
    error = assert_raises(ActiveRecord::StatementInvalid) do
      send_request("GET", 2) do
        create_note("")
      end
    end
    assert_kind_of PG::ReadOnlySqlTransaction, error.cause
  end

  def test_a_request_inherits_no_tenant
    send_request("POST", 2) { 200 }
    assert_raises(Pgreshard::NoTenantError) { send_request("POST", nil) { Note.count } }
  end

  private

  def create_note(body) = Note.create!(account_id: 2, body:)

  # The block is the application, and returns the status.
  def send_request(http_method, tenant)
    application = ->(_env) { [yield, { "Content-Type" => "text/plain" }, []] }
    stack = Rack::Builder.app do
      use(Pgreshard::Middleware, read_only_methods: %w[GET]) { _1.params["account"] }
      run application
    end
    path = tenant ? "/?account=#{tenant}" : "/"
    Rack::MockRequest.new(stack).request(http_method, path, lint: true)
  end
end
